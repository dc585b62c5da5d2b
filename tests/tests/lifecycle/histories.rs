//! Long histories equal the model: those of a few keys, and those with no key, which fences share
//! out among partitions.

use std::fmt::Write;

use fileset::{Fileset, Resources};
use fileset_format::hash_key;

use crate::model::{
    HEAVY, HEAVY_BYTES, Matching, Model, OPEN_SIZE, OPEN_START, POLICIES, Row, Step,
};
use crate::{info, with_fileset};

/// Rows start in so many cells of [`CELL`] points. Heavy rows lie past them.
const CELLS: i64 = 200;
const CELL: i64 = 16;

struct Dice {
    model: Model,
    state: u64,
}

impl Dice {
    fn below(&mut self, limit: i64) -> i64 {
        self.state = hash_key(&self.state.to_le_bytes());
        (self.state % limit as u64) as i64
    }

    fn keys(&self) -> i64 {
        if self.model.is_keyed || self.model.matching == Matching::Network { 2 } else { 1 }
    }

    /// Under `error` it stays within its cell. Else it may reach far, or be open at either end.
    fn row(&mut self, key: i64, cell: i64) -> Row {
        let row =
            Row { key, start: cell * CELL, size: self.below(5) as u8, value: self.below(999) };
        match self.below(60) {
            _ if self.model.policy == "error" => row,
            0 => Row { size: OPEN_SIZE, ..row },
            1 if self.model.matching == Matching::Range => {
                Row { start: OPEN_START, size: 5 + self.below(7) as u8, ..row }
            }
            2..6 => Row { size: 5 + self.below(6) as u8, ..row },
            6..20 => Row { start: self.below(CELLS) * CELL, ..row },
            20..30 => Row { start: row.start + self.below(CELL), ..row },
            _ => row,
        }
    }

    fn base(&mut self) -> Vec<Row> {
        let cells = (0..self.keys()).flat_map(|key| (0..CELLS).map(move |cell| (key, cell)));
        let mut rows: Vec<_> = cells.map(|(key, cell)| self.row(key, cell)).collect();
        rows.sort_by_key(|row| row.value / 2 % 7);
        rows
    }

    /// Adds, replaces and deletes a few rows.
    fn changes(&mut self, stored: &[Row]) -> (Vec<Row>, Vec<Row>) {
        let light: Vec<_> = stored.iter().filter(|row| row.value != HEAVY).collect();
        let (mut upserts, mut deletes) = (Vec::new(), Vec::new());
        for _ in 0..4 {
            let (key, cell) = (self.below(self.keys()), self.below(CELLS));
            let [replaced, deleted] =
                [(); 2].map(|()| *light[self.below(light.len() as i64) as usize]);
            upserts.extend([self.row(key, cell), Row { value: self.below(999), ..replaced }]);
            deletes.push(deleted);
        }
        (upserts, deletes)
    }

    /// Points all over, and those at both ends of each of these rows.
    fn probes(&mut self, rows: &[Row]) -> Vec<(i64, i64)> {
        let edges = rows.iter().flat_map(|row| {
            let end = (row.start + (1 << row.size)).min((1 << OPEN_SIZE) - 1);
            [row.start - 1, row.start, end - 1, end].map(|point| (row.key, point.max(0)))
        });
        let spread =
            (0..CELLS).map(|cell| (self.below(self.keys()), cell * CELL + self.below(CELL)));
        edges.chain(spread).collect()
    }
}

fn heavy_rows(count: usize) -> Vec<Row> {
    let heavy = |n| Row { key: 0, start: (CELLS + n) * CELL, size: 0, value: HEAVY };
    (0..count as i64).map(heavy).collect()
}

/// A fileset and its model, which are compared after every step.
struct Trial {
    dice: Dice,
    folder: crate::Place,
    history: Vec<Vec<Row>>,
}

impl Trial {
    fn new(model: Model, heavy: Vec<Row>) -> Self {
        println!("under {}", model.policy);
        let mut dice = Dice { model, state: hash_key(model.policy.as_bytes()) };
        let (folder, mut history, base) = (crate::Place::new(), Vec::new(), dice.base());
        model.take(Step::Build([&base[..], &heavy].concat()), folder.path(), &mut history);
        let mut this = Self { dice, folder, history };
        model.check_answers(&this.open(), &this.rows(), &this.dice.probes(&base));
        this
    }

    fn open(&self) -> Fileset {
        Fileset::open(self.folder.path()).unwrap()
    }

    fn rows(&self) -> Vec<Row> {
        self.history.last().unwrap().clone()
    }

    fn take(&mut self, step: Step, touched: &[Row]) {
        let (model, old, before) = (self.dice.model, self.open(), self.rows());
        model.take(step, self.folder.path(), &mut self.history);
        let (new, after) = (self.open(), self.rows());
        model.check(&new, &after, &self.dice.probes(touched));
        // Reading many heavy rows again would take most of the test's time.
        if before.iter().filter(|row| row.value == HEAVY).count() <= 1 {
            model.check_diff((&old, &before), (&new, &after));
        }
    }

    fn update(&mut self, upserts: Vec<Row>, deletes: Vec<Row>) {
        let touched = [&upserts[..], &deletes].concat();
        self.take(Step::Update { upserts, deletes, whole_keys: false }, &touched);
    }

    fn update_at_random(&mut self, times: usize) {
        for _ in 0..times {
            let (upserts, deletes) = self.dice.changes(&self.rows());
            self.update(upserts, deletes);
        }
    }

    /// Its layers, and its partitions.
    fn shape(&self) -> (usize, usize) {
        self.open().info().map(|info| (info.layers, info.partitions)).unwrap()
    }
}

/// Enough heavy rows for so many partitions.
fn weight_for(partitions: usize) -> Vec<Row> {
    heavy_rows((partitions << 24).div_ceil(HEAVY_BYTES))
}

fn holds_between_fences(matching: Matching) {
    // In a store each policy moves gigabytes, and none is fetched differently.
    let is_set = |name| std::env::var_os(name).is_some();
    let is_brief = is_set("FILESET_TEST_STORE") && !is_set("FILESET_TEST_SLOW");
    for policy in POLICIES.into_iter().filter(|&policy| !is_brief || policy == "last") {
        let partitions = if policy == "all" { 4 } else { 2 };
        let heavy = weight_for(partitions);
        let mut trial = Trial::new(Model { matching, policy, is_keyed: false }, heavy.clone());
        assert!(trial.shape().1 >= partitions, "{:?}", trial.shape());
        // The base stays as it is. One heavy row keeps a layer apart from those above it.
        trial.update(vec![Row { start: heavy[0].start + 1, ..heavy[0] }], heavy.clone());
        trial.update(vec![], vec![Row { start: heavy[0].start + 1, ..heavy[0] }]);
        trial.update_at_random(4);
        assert_eq!(trial.shape().0, 3);
        trial.update(heavy_rows(1), vec![]);
        assert_eq!(trial.shape().0, 2);
        trial.update(vec![], heavy_rows(1));
        trial.take(Step::Compact, &trial.rows());
    }
}

#[test]
fn ranges_between_fences_equal_the_model() {
    holds_between_fences(Matching::Range);
}

#[test]
fn as_of_rows_between_fences_equal_the_model() {
    holds_between_fences(Matching::AsOf);
}

#[test]
fn networks_between_fences_equal_the_model() {
    holds_between_fences(Matching::Network);
}

#[test]
fn compaction_sets_fences_anew() {
    let model = Model { matching: Matching::Range, policy: "last", is_keyed: false };
    let mut trial = Trial::new(model, weight_for(2));
    trial.update_at_random(1);
    trial.take(Step::Compact, &trial.rows());
    assert!(matches!(trial.shape(), (1, 2..)));
    trial.open().verify(&Resources::default()).unwrap();
}

#[test]
fn long_histories_equal_the_model_through_many_updates() {
    for matching in [Matching::Range, Matching::AsOf, Matching::Network] {
        for policy in POLICIES {
            let mut trial = Trial::new(Model { matching, policy, is_keyed: true }, vec![]);
            trial.update_at_random(8);
            trial.take(Step::Compact, &[]);
        }
    }
}

#[test]
fn one_change_to_a_long_history_writes_a_small_layer() {
    let mut rows = "k,lo,hi,net,v\n".to_owned();
    for n in 0..5000 {
        writeln!(rows, "a,{},{},10.{}.{}.0/24,{n}", n * 10, n * 10 + 10, n / 256, n % 256).unwrap();
    }
    for flags in [
        "--range lo:int,hi",
        "--range lo:int,hi --on-duplicate all",
        "--key k --range lo:int,hi --on-duplicate last",
        "--as-of lo:int",
        "--key k --as-of lo:int",
        "--key net:cidr",
    ] {
        let sandbox = with_fileset(&rows, flags);
        let bytes = || info(&sandbox, "ref.fs")["bytes"].as_u64().unwrap();
        let base_bytes = bytes();
        for row in ["a,20000,20005,10.7.208.0/24,changed", "a,50000,50010,10.99.0.0/24,added"] {
            sandbox.write("new.csv", format!("k,lo,hi,net,v\n{row}\n"));
            sandbox
                .ok(&format!("fileset update ref.fs new.csv; fileset dump ref.fs | grep -x {row}"));
            assert!((1..1024).contains(&(bytes() - base_bytes)), "{flags}: {}", bytes());
        }
    }
}
