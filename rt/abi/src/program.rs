//! Start-up, STOP and run-time errors.
