//! The locale and the time zone that Node would find in this sandbox.

use std::path::Path;

use belljar_jail::process::set_time_zone;
use belljar_script::Region;

use crate::files::Scope;

const ZONE_FILES: &str = "/usr/share/zoneinfo";

/// Gives this process the sandbox's time zone, if the C library can know it.
pub fn adopt(scope: &Scope<'_>) -> Region {
    let variable = |name| scope.variable(name).map(|value| value.to_string_lossy().into_owned());
    let language = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(variable);
    // For a zone that it has no file for, the C library silently takes UTC.
    let is_known = |zone: &String| {
        let name = zone.trim_start_matches(':');
        let has_file =
            matches!(name, "" | "UTC" | "Etc/UTC") || Path::new(ZONE_FILES).join(name).is_file();
        has_file && set_time_zone(zone.as_ref()).is_ok()
    };
    Region {
        language: language.filter(|name| !name.is_empty()).unwrap_or("C".to_owned()),
        unknown_zone: variable("TZ").filter(|zone| !is_known(zone)),
    }
}
