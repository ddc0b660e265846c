"""What measures the workloads and reports on them."""
