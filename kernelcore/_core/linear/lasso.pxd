cpdef bint lasso_sweeps(
    const double[:, ::1] hessian, double[::1] gradient, double[::1] w, double goal, int sweeps
) noexcept nogil
