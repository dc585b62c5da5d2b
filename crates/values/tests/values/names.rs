use fileset_values::{NameError, NameIndex, find_name};
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_index_finds_what_a_search_does(
        columns in prop::collection::vec("[aAb ]{0,2}", 0..6),
        name in "[aAb ]{0,2}",
    ) {
        let (index, searched) = (NameIndex::new(&columns), find_name(&columns, &name));
        prop_assert_eq!(index.get(&name), searched.clone().ok());
        prop_assert_eq!(index.is_missing(&name), matches!(searched, Err(NameError::Missing { .. })));
        prop_assert_eq!(index.has_exactly(&name), columns.contains(&name));
    }
}
