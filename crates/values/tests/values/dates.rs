use chrono::{DateTime, Datelike, NaiveDate};
use fileset_values::{Scalar, Spelling, parse_plain_date};
use proptest::prelude::*;

fn read(text: &str, format: Option<&str>) -> String {
    let moment = Spelling::new(format, None, None).unwrap().moment(Scalar::Text(text));
    moment.map_or_else(|misread| misread.to_string(), |moment| moment.to_string())
}

#[test]
fn unambiguous_dates_are_read() {
    for text in [
        "2024-03-04",
        "2024/03/04",
        "2024.3.4",
        "20240304",
        "4 Mar 2024",
        "04-MAR-2024",
        "04MAR2024",
        "March 4, 2024",
        "Mar. 4th, 2024",
        "Monday, 4 March 2024",
        "2024-Mar-04",
        "2024-03-04 00:00:00.000",
        "2024-03-03T24:00",
        "March 4, 2024 12:00 AM",
    ] {
        assert_eq!(read(text, None), "2024-03-04T00:00:00", "{text}");
    }
    for text in ["25/03/2024", "03/25/2024", "25.3.2024"] {
        assert_eq!(read(text, None), "2024-03-25T00:00:00", "{text}");
    }
    assert_eq!(read("3/3/2024", None), "2024-03-03T00:00:00");
}

#[test]
fn plain_dates_are_those_of_the_calendar() {
    for year in (0..=2400).step_by(50).chain(1..9).chain(1967..1973).chain(9996..=9999) {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            let date = NaiveDate::from_ymd_opt(year, month, day).filter(|_| year > 0);
            let expected = date.map(|date| (date - NaiveDate::default()).num_days());
            let text = format!("{year:04}-{month:02}-{day:02}");
            assert_eq!(parse_plain_date(text.as_bytes()), expected, "{text}");
        }
    }
    for text in ["-024-03-04", "2024-0:-04", "2024-03- 4", "+024-03-04"] {
        assert_eq!(parse_plain_date(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn times_and_offsets_are_read() {
    for (text, iso) in [
        ("2024-03-04 9:05", "2024-03-04T09:05:00"),
        ("2024-03-04 12:05:06 pm", "2024-03-04T12:05:06"),
        ("20240304T090506Z", "2024-03-04T09:05:06Z"),
        ("20240304090506", "2024-03-04T09:05:06"),
        ("2024-03-04 09:05:06.123456789 UTC", "2024-03-04T09:05:06.123456789Z"),
        ("2024-03-04 09:05:06-05", "2024-03-04T09:05:06-05:00"),
        ("Mon, 04 Mar 2024 09:05:06 +0530", "2024-03-04T09:05:06+05:30"),
    ] {
        assert_eq!(read(text, None), iso, "{text}");
    }
}

#[test]
fn doubtful_dates_name_the_flag() {
    assert_eq!(read("03/04/2024", None), "could be 3 April or 4 March; set --date-format");
    for text in ["25/03/24", "4-Mar-24", "01021011", "45355", "2024-03-04 09:05 EST", "2024-03-041"]
    {
        assert!(read(text, None).contains("--date-format"), "{text}");
    }
    for text in ["2023-02-29", "0000-01-01", "2024-13-01", "13/13/2024"] {
        assert_eq!(read(text, None), "is not a date in the years 1 to 9999", "{text}");
    }
}

#[test]
fn a_date_format_settles_the_order_and_is_then_enforced() {
    let format = Some("%d/%m/%Y");
    assert_eq!(read("03/04/2024", format), "2024-04-03T00:00:00");
    assert_eq!(read("3/4/2024 10:30", format), "2024-04-03T10:30:00");
    assert_eq!(read("2024-03-04", format), "2024-03-04T00:00:00");
    assert_eq!(read("03/25/2024", format), "does not fit --date-format");
    assert_eq!(read("03/04/24", format), "does not fit --date-format");
    assert_eq!(read("03/04/24", Some("%m/%d/%y")), "2024-03-04T00:00:00");
    assert_eq!(read("3/4/2024", Some("%d/%m/%Y %H:%M")), "2024-04-03T00:00:00");
    assert_eq!(read("86401", Some("%s")), "1970-01-02T00:00:01Z");
    assert_eq!(read("2024-03-04 01.02.03.5", Some("%F %H.%M.%S.%f")), "2024-03-04T01:02:03.500");
    for format in ["DD/MM/YYYY", "%Q", "%F %T %Z"] {
        assert!(Spelling::new(Some(format), None, None).unwrap_err().0.contains("--date-format"));
    }
}

#[test]
fn zoned_and_naive_meet_only_through_a_timezone() {
    let cross = |text, zoned, zone| {
        let moment = Spelling::new(None, zone, None).unwrap().timestamp(Scalar::Text(text), zoned);
        moment.map_or_else(|misread| misread.to_string(), |moment| moment.to_string())
    };
    let paris = Some("Europe/Paris");
    assert!(cross("2024-07-01 12:00", true, None).contains("--timezone"));
    assert!(cross("2024-07-01 12:00Z", false, None).contains("--timezone"));
    assert_eq!(cross("2024-07-01 12:00", true, paris), "2024-07-01T12:00:00+02:00");
    assert_eq!(cross("2024-01-01 12:00Z", false, paris), "2024-01-01T13:00:00");
    assert!(cross("2024-03-31 02:30", true, paris).contains("skip"));
    assert!(cross("2024-10-27 02:30", true, paris).contains("twice"));
    assert!(cross("2024-10-27 00:30Z", false, paris).contains("twice"));
    assert!(Spelling::new(None, Some("Mars/Olympus"), None).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_chrono_writes_in_years_1_to_9999_reads_back(seconds in -62_135_596_800..253_402_300_800_i64) {
        let time = DateTime::from_timestamp(seconds, 0).unwrap();
        let compact = if time.year() >= 1300 { "%Y%m%dT%H%M%S" } else { "%+" };
        for format in ["%F %T", "%+", "%-d %b %Y %r", "%A, %B %-d, %Y %T", "%Y/%m/%d %T", compact] {
            let text = time.format(format).to_string();
            let moment = Spelling::default().moment(Scalar::Text(&text));
            prop_assert_eq!(moment.map(|moment| moment.seconds), Ok(seconds), "{}", text);
        }
        let date = Spelling::default().date(Scalar::Text(&time.format("%F").to_string()));
        prop_assert_eq!(date, Ok((seconds.div_euclid(86_400), false)));
    }

    #[test]
    fn any_text_gives_a_date_in_range_or_a_reason(text in "([0-9]{1,9}|[-/.,: TZ+é]|Mar|pm|Mon){1,12}") {
        match Spelling::default().date(Scalar::Text(&text)) {
            Ok((days, _)) => prop_assert!((-719_162..=2_932_897).contains(&days)),
            Err(misread) => prop_assert!(misread.to_string().contains("date")),
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_quick_reader_of_timestamps_agrees_with_chrono(
        text in "20[0-9]{2}-[01][0-9]-[0-3][0-9]T[0-2][0-9:]:[0-6][0-9]:[0-5/][0-9](\\.-?[0-9]{1,9})?"
    ) {
        let quick = fileset_values::parse_plain_timestamp(text.as_bytes());
        let expected = text.parse::<chrono::NaiveDateTime>().ok().map(|time| time.and_utc());
        prop_assert_eq!(
            quick.map(|moment| (moment.seconds, moment.nanos)),
            expected.map(|time| (time.timestamp(), time.timestamp_subsec_nanos()))
        );
    }
}
