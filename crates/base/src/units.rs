//! Sizes and times, as people write them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SIZE_UNITS: [&str; 5] = ["", "k", "m", "g", "t"];
const LONGEST_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Bytes, written as `512M`, `512MiB`, `512mb`, `1.5G` or a plain number. Every unit is binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Size(pub u64);

/// A duration, written as `500ms`, `30s`, `5m`, `1h30m` or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub Duration);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || "expected a size, such as 512M or 1.5G".to_owned();
        let text = text.trim().to_ascii_lowercase();
        let digits = text.find(|symbol: char| !symbol.is_ascii_digit() && symbol != '.');
        let (number, unit) = text.split_at(digits.unwrap_or(text.len()));
        let unit = unit.trim_start();
        let unit = match unit.strip_suffix("ib") {
            Some(prefix) if !prefix.is_empty() => prefix,
            _ => unit.strip_suffix('b').unwrap_or(unit),
        };
        let power = SIZE_UNITS.iter().position(|known| *known == unit).ok_or_else(wrong)?;
        let scale = 1u64 << (10 * power);
        let bytes = match number.parse::<u64>() {
            Ok(whole) => whole.checked_mul(scale),
            Err(_) if power == 0 && number.contains('.') => return Err(wrong()),
            Err(_) => Some((number.parse::<f64>().map_err(|_| wrong())? * scale as f64) as u64),
        };
        let bytes = bytes.filter(|bytes| i64::try_from(*bytes).is_ok());
        bytes.map(Self).ok_or_else(|| "the size is too large".to_owned())
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = if self.0 == 0 { 0 } else { (self.0.trailing_zeros() as usize / 10).min(4) };
        write!(formatter, "{}{}", self.0 >> (10 * power), SIZE_UNITS[power].to_uppercase())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            // To the parser a capital M is a month, which nobody who writes 5M means.
            Err(_) => humantime::parse_duration(&text.to_ascii_lowercase()).ok(),
        };
        match duration {
            Some(duration) if duration <= LONGEST_TIME => Ok(Self(duration)),
            Some(_) => Err("the time is longer than 100 years".to_owned()),
            None => Err("expected a time, such as 500ms, 30s or 1h30m".to_owned()),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer)
    }
}

fn from_text_or_number<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    deserializer: D,
) -> Result<T, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
    .map_err(D::Error::custom)
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Bytes, or text such as `512M` or `1.5G`. Every unit is binary.",
            "type": ["integer", "string"],
            "minimum": 0,
        })
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Seconds, or text such as `500ms` or `1h30m`.",
            "type": ["number", "string"],
            "minimum": 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_spelling_of_a_size_is_binary() {
        for text in ["512M", "512MiB", "512mb", "0.5G", "512 MB", "536870912", "524288k"] {
            assert_eq!(text.parse(), Ok(Size(512 << 20)), "{text}");
        }
        for text in ["", "M", "-1", "1.5", "1e3", "5ib", "12X", "1..2G", "99999999999T"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_add_up_their_parts() {
        for (text, ms) in [("500ms", 500), ("1.5", 1500), ("5M", 300_000), ("1h30m", 5_400_000)] {
            assert_eq!(text.parse(), Ok(Time(Duration::from_millis(ms))), "{text}");
        }
        for text in ["", "soon", "-1", "inf", "NaN", "5x", "1e18"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_printed_size_reads_back(number in 0..1u64 << 22, shift in 0..41u32) {
            let size = Size(number << shift);
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }

        #[test]
        fn a_printed_time_reads_back(ms in 0..1u64 << 41) {
            let time = Time(Duration::from_millis(ms));
            prop_assert_eq!(time.to_string().parse(), Ok(time));
        }

        #[test]
        fn any_text_is_refused_or_in_range(text in "[0-9]{0,22}[.eé ]?[0-9]{0,3}[a-zA-Z]{0,3}") {
            prop_assert!(text.parse::<Size>().ok().is_none_or(|size| size.0 <= i64::MAX as u64));
            prop_assert!(text.parse::<Time>().ok().is_none_or(|time| time.0 <= LONGEST_TIME));
        }
    }
}
