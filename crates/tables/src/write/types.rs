pub(super) use crate::conventions::nested::{holds, with_children};
