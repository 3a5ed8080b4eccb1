//! As much of DNS as a resolver needs that knows only addresses: one question, at most one answer.

use std::net::Ipv4Addr;

use belljar_wire::network::is_host_name;

const HEADER: usize = 12;
const IS_RESPONSE: u8 = 0x80;
const OPERATION: u8 = 0x78;
const IS_AUTHORITATIVE: u8 = 0x04;
const WANTS_RECURSION: u8 = 0x01;
const HAS_RECURSION: u8 = 0x80;
const LONGEST_LABEL: usize = 63;
const TYPE_A: [u8; 2] = [0, 1];
const TYPE_AAAA: [u8; 2] = [0, 28];
const CLASS_INTERNET: [u8; 2] = [0, 1];
/// A compressed name that points at the question's.
const SAME_NAME: [u8; 2] = [0xc0, HEADER as u8];

pub struct Question<'a> {
    /// In lower case. Nothing, if no host could have such a name.
    pub name: Option<String>,
    kind: [u8; 2],
    /// The header and the question, which the reply repeats.
    asked: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// It is given only to a question for an IPv4 address; others learn that the name exists.
    Address(Ipv4Addr),
    NoSuchName,
    Failure,
}

impl<'a> Question<'a> {
    /// Nothing, for a packet that deserves no reply.
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, mut rest) = packet.split_at_checked(HEADER)?;
        if header[2] & (IS_RESPONSE | OPERATION) != 0 || header[4..6] != [0, 1] {
            return None;
        }
        let mut labels = Vec::new();
        while let (&length @ 1.., tail) = rest.split_first()? {
            let (label, tail) = tail.split_at_checked(length.into())?;
            if label.len() > LONGEST_LABEL {
                return None;
            }
            labels.push(label);
            rest = tail;
        }
        let &[0, high, low, _, _, ..] = rest else { return None };
        let name = String::from_utf8(labels.join(&b'.').to_ascii_lowercase()).ok();
        let name =
            name.filter(|name| is_host_name(name) && name.split('.').count() == labels.len());
        Some(Self { name, kind: [high, low], asked: &packet[..packet.len() - rest.len() + 5] })
    }

    /// Whether whoever asks means to connect.
    pub fn is_for_address(&self) -> bool {
        matches!(self.kind, TYPE_A | TYPE_AAAA)
    }

    pub fn reply(&self, answer: Answer) -> Vec<u8> {
        let (code, address) = match answer {
            Answer::Address(address) => (0, (self.kind == TYPE_A).then_some(address)),
            Answer::Failure => (2, None),
            Answer::NoSuchName => (3, None),
        };
        let mut reply = self.asked.to_vec();
        reply[2] = IS_RESPONSE | IS_AUTHORITATIVE | reply[2] & WANTS_RECURSION;
        reply[3] = HAS_RECURSION | code;
        reply[6..HEADER].copy_from_slice(&[0, address.is_some().into(), 0, 0, 0, 0]);
        if let Some(address) = address {
            let (lifetime, length) = ([0; 4], [0, 4]);
            reply.extend([SAME_NAME, TYPE_A, CLASS_INTERNET].as_flattened());
            reply.extend(lifetime.iter().chain(&length).chain(&address.octets()));
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x03API\x04test\0\0\x01\0\x01";

    #[test]
    fn a_question_for_an_address_is_answered_as_it_was_spelled() {
        let question = Question::parse(QUERY).unwrap();
        assert_eq!(question.name.as_deref(), Some("api.test"));
        let expected = b"\x12\x34\x85\x80\0\x01\0\x01\0\0\0\0\x03API\x04test\0\0\x01\0\x01\
            \xc0\x0c\0\x01\0\x01\0\0\0\0\0\x04\x7f\x40\0\x01";
        assert_eq!(question.reply(Answer::Address([127, 64, 0, 1].into())), expected);
    }

    #[test]
    fn a_dot_within_a_label_makes_no_subdomain() {
        let packet = [&QUERY[..HEADER], b"\x08api.test\0\0\x01\0\x01"].concat();
        assert_eq!(Question::parse(&packet).unwrap().name, None);
    }

    #[test]
    fn a_cut_packet_and_a_reply_get_no_reply() {
        assert!((0..QUERY.len()).all(|length| Question::parse(&QUERY[..length]).is_none()));
        let reply = Question::parse(QUERY).unwrap().reply(Answer::NoSuchName);
        assert!(Question::parse(&reply).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn a_reply_to_a_damaged_packet_adds_at_most_one_record(
            damage in prop::collection::vec((0..QUERY.len(), any::<u8>()), 0..4),
            more in prop::collection::vec(any::<u8>(), 0..300),
        ) {
            let mut packet = [QUERY, &more].concat();
            damage.into_iter().for_each(|(place, byte)| packet[place] = byte);
            if let Some(question) = Question::parse(&packet) {
                let reply = question.reply(Answer::Address(Ipv4Addr::LOCALHOST));
                prop_assert!(reply.len() <= packet.len() + 16 && reply[..2] == packet[..2]);
            }
        }
    }
}
