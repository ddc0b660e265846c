import pytest


@pytest.fixture(autouse=True)
def _tasks_in_this_thread(request):
    """Tests that do not ask for the cluster run their tasks one by one."""
    if "client" in request.fixturenames:
        yield
    else:
        with pytest.importorskip("dask").config.set(scheduler="synchronous"):
            yield
