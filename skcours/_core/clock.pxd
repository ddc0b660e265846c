cdef extern from * nogil:
    """
    #include <time.h>
    static inline double sk_seconds(void) {
        struct timespec now;
    #ifdef CLOCK_MONOTONIC
        clock_gettime(CLOCK_MONOTONIC, &now);
    #else
        timespec_get(&now, TIME_UTC);
    #endif
        return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    }
    """
    # Seconds since an arbitrary moment. It paces threads and checks, and never alters a result.
    double seconds "sk_seconds"()
