//! Jobs of C-- programs: splits, reductions, the scheduler and its drivers.
