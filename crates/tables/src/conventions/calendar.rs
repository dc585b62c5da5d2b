//! Spark 2, and later versions when told to, count old days by the Julian calendar. Read by
//! today's, 0001-01-01 would come out two days early.

use arrow_array::timezone::Tz;
use arrow_schema::{ArrowError, Metadata};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use fileset_values::SECONDS_PER_DAY;

/// 1582-10-15.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// Before this second, Java's old classes give a zone its present standard offset.
const START_OF_1900: i64 = -2_208_988_800;

/// Which of a file's values follow the legacy calendar.
#[derive(Debug, Clone, Default)]
pub(crate) struct Calendars {
    /// Dates, and instants of 64 bits.
    pub(super) is_legacy: bool,
    pub(super) is_int96_legacy: bool,
    /// The writer's zone with its standard offset, unless the zone is unknown to us.
    zone: Option<(Tz, i64)>,
}

impl Calendars {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let noted =
            |name: &str| metadata.get(&format!("org.apache.spark.{name}")).map(String::as_str);
        let Some(version) = noted("version") else { return Self::default() };
        let version: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
        let zone = match noted("timeZone").unwrap_or("Z") {
            // Java's old classes take a bare offset for UTC.
            bare if bare.starts_with(['+', '-']) || bare == "Z" => "UTC",
            name => name.strip_prefix("GMT").filter(|it| it.contains(':')).unwrap_or(name),
        };
        Self {
            is_legacy: version[..] < [3, 0][..] || noted("legacyDateTime").is_some(),
            is_int96_legacy: version[..] < [3, 1][..] || noted("legacyINT96").is_some(),
            zone: zone.parse().ok().and_then(|zone| Some((zone, standard_offset(zone)?))),
        }
    }

    /// The instant that has, in the writer's zone, the date and time that the writer meant.
    pub(super) fn rebase_second(&self, second: i64) -> Result<i64, ArrowError> {
        if second >= START_OF_1900 {
            return Ok(second);
        }
        let rebased = self.zone.and_then(|(zone, standard)| {
            let local = second.checked_add(standard)?;
            let day = local.div_euclid(SECONDS_PER_DAY);
            let local = local.checked_add((rebase_day(day) - day) * SECONDS_PER_DAY)?;
            let naive = naive(local)?;
            let offset = zone.offset_from_local_datetime(&naive).latest();
            let offset = offset.unwrap_or_else(|| zone.offset_from_utc_datetime(&naive));
            Some(local - i64::from(offset.fix().local_minus_utc()))
        });
        rebased.ok_or_else(|| {
            let reason =
                "a time in Spark's legacy calendar is out of range, or its zone is unknown";
            ArrowError::ComputeError(reason.to_owned())
        })
    }
}

fn naive(second: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp(second, 0).map(|it| it.naive_utc())
}

/// The lesser of the offsets in January and July of 2037, which follow today's rules.
fn standard_offset(zone: Tz) -> Option<i64> {
    let at = |second| Some(zone.offset_from_utc_datetime(&naive(second)?).fix().local_minus_utc());
    Some(at(2_114_380_800)?.min(at(2_130_019_200)?).into())
}

/// The day with the same year, month and day in today's calendar.
pub(super) fn rebase_day(day: i64) -> i64 {
    const JULIAN_MARCH_OF_YEAR_0: i64 = -719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    // Years that start in March end with their leap day.
    let year = (4 * (day - JULIAN_MARCH_OF_YEAR_0) + 3).div_euclid(1461);
    day + 2 - year.div_euclid(100) + year.div_euclid(400)
}
