# When a row changes cluster, in the row-by-row forms of k-means and kernel k-means: it goes where
# the price is lowest. `distance` is squared, and `mass` is the cluster's weight before the move.
#
# The plain price is the distance to the mean. Hartigan's is the exact change in the objective per
# unit of weight, which allows for the means' moving too.


cdef inline bint is_alone(double mass, double weight) noexcept nogil:
    """Such a row stays, so that no cluster becomes empty."""
    return mass - weight <= 1e-12 * mass


cdef inline double price_to_stay(
    double distance, double mass, double weight, bint hartigan
) noexcept nogil:
    """Slightly discounted, so that rounding cannot send a row to and fro."""
    return (1 - 1e-10) * (distance * mass / (mass - weight) if hartigan else distance)


cdef inline double price_to_join(
    double distance, double mass, double weight, bint hartigan
) noexcept nogil:
    """An empty cluster is free: its mean would be the row itself."""
    if mass == 0:
        return 0
    return distance * mass / (mass + weight) if hartigan else distance
