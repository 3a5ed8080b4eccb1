//! The system's own file of certificate authorities, for programs that no variable redirects.

use belljar_jail::{Access, Mount, Plan, Source};
use belljar_wire::Launch;
use belljar_wire::network::{AUTHORITIES_FILE, SYSTEM_BUNDLES, Settings};

/// Gives a guest its network. Where the sandbox has authorities of its own and the host's `/etc`,
/// the system's file holds them too.
pub fn set_network(launch: &mut Launch<Plan>, network: Settings) {
    let own = network.authorities.as_ref().filter(|_| network.java_store.is_some());
    if let Some((plan, text)) = launch.jail.as_mut().zip(own)
        && plan.mounts.contains(&Mount::host("/etc", Access::System))
    {
        let files = SYSTEM_BUNDLES.iter().filter_map(|bundle| std::fs::canonicalize(bundle).ok());
        plan.mounts.extend(files.map(|file| Mount::new(file, Source::Text(text.clone()))));
    }
    let system = launch.jail.as_mut().and_then(|plan| plan.system.as_mut());
    if let Some(system) = system.filter(|_| network.authorities.is_some()) {
        // An image's own file must stay free to be updated, and apt reads no variable.
        let text = format!("Acquire::https::CAInfo \"{AUTHORITIES_FILE}\";\n");
        crate::native::image::configure_apt(system, "authorities", text);
    }
    launch.guest.network = network;
}
