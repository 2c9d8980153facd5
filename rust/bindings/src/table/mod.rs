//! Tables of drawers, scored and ranked by the core.

pub mod fields;
pub mod queries;
pub mod ranker;
pub mod scoring;
