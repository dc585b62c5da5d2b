//! Timestamps, and moving them between zones.

use std::fmt;

use arrow_array::timezone::Tz;
use arrow_schema::TimeUnit;
use chrono::{DateTime, FixedOffset, Months, NaiveDateTime, Offset, SecondsFormat, TimeZone};

use crate::Misread;

/// The length of a day on a clock with no zone.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// Nanoseconds in a second.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The date `infinity`, in days since 1970, as DuckDB and PostgreSQL hold it. Negated, `-infinity`.
pub const INFINITE_DAYS: i64 = i32::MAX as i64;

/// How many of `unit` make a second.
pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// Where a timestamp was read off the clock.
#[derive(Debug, Clone, Copy)]
pub enum Zone {
    /// Nowhere in particular.
    Naive,
    /// This many seconds east of UTC.
    Offset(i32),
    /// A zone with rules.
    Named(Tz),
}

/// A timestamp, whatever its unit.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// Since 1970: in UTC if zoned, and on the clock if naive.
    pub seconds: i64,
    /// Within the second.
    pub nanos: u32,
    /// The zone that the value came with.
    pub zone: Zone,
}

impl Moment {
    /// `infinity` or `-infinity`: the furthest count of microseconds, whatever the column's unit.
    pub const fn infinity(negative: bool, zone: Zone) -> Self {
        let micros = if negative { -i64::MAX } else { i64::MAX };
        let nanos = micros.rem_euclid(1_000_000) as u32 * 1000;
        Self { seconds: micros.div_euclid(1_000_000), nanos, zone }
    }

    /// Whether this is `infinity` or `-infinity`.
    #[inline]
    pub fn is_infinite(&self) -> bool {
        let infinity = Self::infinity(self.seconds < 0, self.zone);
        (self.seconds, self.nanos) == (infinity.seconds, infinity.nanos)
    }

    /// Whether a count of any unit is one that DuckDB and PostgreSQL reserve for an infinity.
    #[inline]
    pub fn are_ticks_infinite(ticks: i64) -> bool {
        ticks.unsigned_abs() >= i64::MAX as u64
    }

    /// Arrow's count of `unit`, unless the value is finer or lies beyond 64 bits.
    pub fn to_ticks(&self, unit: TimeUnit) -> Option<i64> {
        if self.is_infinite() {
            return Some(self.seconds.signum() * i64::MAX);
        }
        let per_second = ticks_per_second(unit);
        let per_tick = (NANOS_PER_SECOND / per_second) as u32;
        let fraction = self.nanos.is_multiple_of(per_tick).then_some(self.nanos / per_tick)?;
        (i128::from(self.seconds) * i128::from(per_second) + i128::from(fraction)).try_into().ok()
    }

    /// From Arrow's count of `per_second` ticks.
    #[inline]
    pub fn from_ticks(ticks: i64, per_second: i64, zone: Zone) -> Self {
        if Self::are_ticks_infinite(ticks) {
            return Self::infinity(ticks < 0, zone);
        }
        let nanos = ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second);
        Self { seconds: ticks.div_euclid(per_second), nanos: nanos as u32, zone }
    }

    /// The naive start of a day, counted from 1970.
    #[inline]
    pub fn midnight(days: i64) -> Self {
        if days.unsigned_abs() == INFINITE_DAYS as u64 {
            return Self::infinity(days < 0, Zone::Naive);
        }
        Self { seconds: days.saturating_mul(SECONDS_PER_DAY), nanos: 0, zone: Zone::Naive }
    }

    /// Whether the value carries an offset.
    pub fn is_zoned(&self) -> bool {
        !matches!(self.zone, Zone::Naive)
    }

    /// Nanoseconds since 1970.
    #[inline]
    pub fn total_nanos(&self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }

    /// The seconds that a clock in the value's zone shows.
    pub(crate) fn clock_seconds(&self) -> Result<i64, Misread> {
        let offset = match self.zone {
            Zone::Naive => 0,
            Zone::Offset(offset) => offset,
            Zone::Named(zone) => {
                zone.offset_from_utc_datetime(&civil(self.seconds)?).fix().local_minus_utc()
            }
        };
        Ok(self.seconds + i64::from(offset))
    }

    /// The same clock time some months later or earlier, on that month's last day if it is shorter.
    /// `None` outside the calendar.
    pub fn add_months(self, months: i64) -> Option<Self> {
        let clock = self.clock_seconds().ok()?;
        let (time, count) =
            (civil(clock).ok()?, Months::new(months.unsigned_abs().try_into().ok()?));
        let moved = if months < 0 {
            time.checked_sub_months(count)
        } else {
            time.checked_add_months(count)
        }?;
        let offset = match self.zone {
            Zone::Named(zone) => zone.offset_from_local_datetime(&moved).earliest(),
            _ => None,
        };
        let offset = offset.map_or(clock - self.seconds, |it| it.fix().local_minus_utc().into());
        Some(Self { seconds: moved.and_utc().timestamp() - offset, ..self })
    }

    /// Makes a naive value zoned, or a zoned one naive, by the clocks of `zone`. A clock time that
    /// the zone skips or repeats stands for no one instant, so it is refused in both directions.
    pub(crate) fn cross(self, zone: Tz, name: &str) -> Result<Self, Misread> {
        let clock = match self.is_zoned() {
            true => Self { zone: Zone::Named(zone), ..self }.clock_seconds()?,
            false => self.seconds,
        };
        let offsets = zone.offset_from_local_datetime(&civil(clock)?);
        match offsets.map(|offset| offset.fix().local_minus_utc()) {
            chrono::LocalResult::Single(_) if self.is_zoned() => {
                Ok(Self { seconds: clock, zone: Zone::Naive, ..self })
            }
            chrono::LocalResult::Single(offset) => {
                Ok(Self { seconds: clock - i64::from(offset), zone: Zone::Named(zone), ..self })
            }
            chrono::LocalResult::Ambiguous(..) => Err(Misread::Unfit(format!(
                "is a time that clocks in {name} show twice; write offsets on both sides, \
                 or give --timezone a fixed offset"
            ))),
            chrono::LocalResult::None => Err(Misread::Unfit(format!(
                "is a time that clocks in {name} skip; check --timezone"
            ))),
        }
    }
}

/// The date and time at so many seconds from 1970.
pub fn civil(seconds: i64) -> Result<NaiveDateTime, Misread> {
    // Far enough inside chrono's range that adding an offset cannot leave it.
    const LIMIT: u64 = 200_000 * 365 * SECONDS_PER_DAY as u64;
    let time = DateTime::from_timestamp(seconds, 0).filter(|_| seconds.unsigned_abs() < LIMIT);
    Ok(time.ok_or_else(|| Misread::unfit("is outside the calendar"))?.naive_utc())
}

/// ISO 8601, as Arrow writes it.
impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_infinite() {
            return out.write_str(if self.seconds < 0 { "-infinity" } else { "infinity" });
        }
        let Ok(time) = civil(self.seconds) else {
            return write!(out, "{} seconds from 1970", self.seconds);
        };
        let time = time + chrono::TimeDelta::nanoseconds(self.nanos.into());
        let clock = self.clock_seconds().ok().filter(|_| self.is_zoned());
        match clock.and_then(|clock| FixedOffset::east_opt((clock - self.seconds) as i32)) {
            Some(offset) => {
                let zoned = offset.from_utc_datetime(&time);
                out.write_str(&zoned.to_rfc3339_opts(SecondsFormat::AutoSi, true))
            }
            None => write!(out, "{time:?}"),
        }
    }
}

/// Writes a count of days since 1970 as an ISO date.
pub(crate) fn write_date(days: i64, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let midnight = Moment::midnight(days);
    match civil(midnight.seconds) {
        Ok(time) => write!(out, "{}", time.date()),
        Err(_) if midnight.is_infinite() => write!(out, "{midnight}"),
        Err(_) => write!(out, "{days} days from 1970"),
    }
}
