//! Which addresses an allowed name may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Public,
    /// The host itself and the networks behind its firewall.
    Private,
    /// Link-local and the like, where clouds hand out a machine's credentials.
    Forbidden,
}

/// `is_named` says that the user wrote the very name. Anyone may be able to make a name that a
/// wildcard covers, and point it anywhere.
pub fn is_permitted(address: IpAddr, is_named: bool) -> bool {
    match scope(address) {
        Scope::Public => true,
        Scope::Private => is_named,
        Scope::Forbidden => false,
    }
}

pub fn scope(address: IpAddr) -> Scope {
    match address {
        IpAddr::V4(address) => scope_v4(address),
        IpAddr::V6(address) => scope_v6(address),
    }
}

fn scope_v4(address: Ipv4Addr) -> Scope {
    match address.octets() {
        [0 | 224.., ..] | [169, 254, ..] => Scope::Forbidden,
        // The services of Alibaba, Azure and Oracle that others keep on a link-local address.
        [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => Scope::Forbidden,
        [10 | 127, ..] | [172, 16..=31, ..] | [192, 168, ..] => Scope::Private,
        [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Scope::Private,
        _ => Scope::Public,
    }
}

fn scope_v6(address: Ipv6Addr) -> Scope {
    let embedded = |high: u16, low: u16| scope_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Scope::Private,
        // IPv4 in disguise: mapped, compatible, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => embedded(high, low),
        [0xfe80..=0xfebf | 0xff00.., ..] => Scope::Forbidden,
        // The metadata services of Amazon and Google.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Scope::Forbidden,
        // Teredo hides an IPv4 address too.
        [0x2001, 0, ..] => Scope::Private,
        [0x2000..=0x3fff, ..] => Scope::Public,
        _ => Scope::Private,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(addresses: &str, by_wildcard: bool, by_name: bool) {
        for text in addresses.split_whitespace() {
            let address = text.parse().unwrap();
            let permitted = (is_permitted(address, false), is_permitted(address, true));
            assert_eq!(permitted, (by_wildcard, by_name), "{text}");
        }
    }

    #[test]
    fn any_name_leads_to_a_public_address() {
        let v4 = "203.0.113.7 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 169.253.0.1";
        check(v4, true, true);
        check("2001:db8::7 ::ffff:203.0.113.7 64:ff9b::203.0.113.7", true, true);
    }

    #[test]
    fn only_an_exact_name_leads_to_a_loopback_or_private_address() {
        check("127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1", false, true);
        check("100.64.0.1 198.18.0.1 ::1 fd12::1 fec0::1 2001:0:1::1", false, true);
        check("::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::1", false, true);
    }

    #[test]
    fn no_name_leads_to_a_link_local_or_special_address() {
        check("169.254.0.0 169.254.7.7 169.254.255.255 fe80::1 febf::1", false, false);
        check("::ffff:169.254.7.7 64:ff9b::169.254.7.7 2002:a9fe:707::1", false, false);
        check("0.0.0.0 0.1.2.3 :: 224.0.0.1 255.255.255.255 ff02::1", false, false);
    }
}
