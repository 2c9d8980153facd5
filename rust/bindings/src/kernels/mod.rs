//! The native base classes of the configs, whose methods are the kernels.
//!
//! Configs inherit them, since a Python wrapper would cost more than a whole scalar call.

mod arguments;
mod call;
pub mod confidence;
pub mod decay;
pub mod discount;
