//! What the JavaScript of the QuickJS engine asks of Rust. None of it reaches outside the process.

use encoding_rs::Encoding;
use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::function::MutFn;
use rquickjs::{Ctx, Exception, Function, Object, Result, TypedArray};
use url::{Url, form_urlencoded, quirks};

/// Each is compiled when a program first needs it, which keeps a short program quick.
const PARTS: [(&str, &str); 9] = [
    ("quickjs", include_str!("js/quickjs.js")),
    ("runtime", crate::RUNTIME),
    ("format", crate::FORMAT),
    ("values", crate::VALUES),
    ("clone", include_str!("js/clone.js")),
    ("encoding", include_str!("js/encoding.js")),
    ("locale", include_str!("js/locale.js")),
    ("region", include_str!("js/region.js")),
    ("url", include_str!("js/url.js")),
];

pub fn all<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("load", Function::new(ctx.clone(), load)?)?;
    native.set("evaluate", Function::new(ctx.clone(), evaluate)?)?;
    native.set("collate", Function::new(ctx.clone(), crate::collation::collate)?)?;
    native.set("encodeUtf8", Function::new(ctx.clone(), encode_utf8)?)?;
    native.set("encodingName", Function::new(ctx.clone(), encoding_name)?)?;
    native.set("decoder", Function::new(ctx.clone(), decoder)?)?;
    native.set("parseUrl", Function::new(ctx.clone(), parse_url)?)?;
    native.set("urlPart", Function::new(ctx.clone(), url_part)?)?;
    native.set("withUrlPart", Function::new(ctx.clone(), with_url_part)?)?;
    native.set("parseQuery", Function::new(ctx.clone(), parse_query)?)?;
    native.set("writeQuery", Function::new(ctx.clone(), write_query)?)?;
    Ok(native)
}

/// The function that a file of `js/` declares.
pub fn load<'js>(ctx: Ctx<'js>, name: String) -> Result<Function<'js>> {
    match PARTS.iter().find(|(known, _)| *known == name) {
        Some((_, text)) => evaluate(ctx, format!("({text})"), name),
        None => Err(Exception::throw_reference(&ctx, &name)),
    }
}

fn evaluate<'js>(ctx: Ctx<'js>, javascript: String, file: String) -> Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some(file);
    ctx.eval_with_options(javascript, options)
}

fn encode_utf8<'js>(ctx: Ctx<'js>, text: String) -> Result<TypedArray<'js, u8>> {
    // A copy counts against the program's memory.
    TypedArray::new_copy(ctx, text)
}

fn encoding_name(label: String) -> Option<String> {
    Some(Encoding::for_label_no_replacement(label.as_bytes())?.name().to_lowercase())
}

/// A function that decodes one stream, piece by piece. It returns the text, and whether any of that
/// replaces bad bytes. They come as hex, since borrowing a typed array's needs `unsafe`.
fn decoder<'js>(ctx: Ctx<'js>, label: String, keeps_mark: bool) -> Result<Function<'js>> {
    let mut decoder = match Encoding::for_label(label.as_bytes()) {
        Some(encoding) if keeps_mark => encoding.new_decoder_without_bom_handling(),
        Some(encoding) => encoding.new_decoder_with_bom_removal(),
        None => return Err(Exception::throw_range(&ctx, &label)),
    };
    let decode = move |hex: String, is_last: bool| {
        let digit = |symbol: u8| char::from(symbol).to_digit(16).unwrap_or(0) as u8;
        let pairs = hex.as_bytes().as_chunks().0.iter();
        let bytes: Vec<_> = pairs.map(|[high, low]| digit(*high) << 4 | digit(*low)).collect();
        let room = decoder.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        let (.., has_errors) = decoder.decode_to_string(&bytes, &mut text, is_last);
        List((text, has_errors))
    };
    Function::new(ctx, MutFn::new(decode))
}

fn parse_url(text: String, base: Option<String>) -> Option<String> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    Some(Url::options().base_url(base.as_ref()).parse(&text).ok()?.into())
}

fn url_part(href: String, part: String) -> Option<String> {
    let url = Url::parse(&href).ok()?;
    let read = match part.as_str() {
        "origin" => return Some(quirks::origin(&url)),
        "protocol" => quirks::protocol,
        "username" => quirks::username,
        "password" => quirks::password,
        "host" => quirks::host,
        "hostname" => quirks::hostname,
        "port" => quirks::port,
        "pathname" => quirks::pathname,
        "search" => quirks::search,
        "hash" => quirks::hash,
        _ => return None,
    };
    Some(read(&url).to_owned())
}

/// Nothing, where the standard has the assignment ignored.
fn with_url_part(href: String, part: String, value: String) -> Option<String> {
    let mut url = Url::parse(&href).ok()?;
    match part.as_str() {
        "protocol" => quirks::set_protocol(&mut url, &value).ok()?,
        "username" => quirks::set_username(&mut url, &value).ok()?,
        "password" => quirks::set_password(&mut url, &value).ok()?,
        "host" => quirks::set_host(&mut url, &value).ok()?,
        "hostname" => quirks::set_hostname(&mut url, &value).ok()?,
        "port" => quirks::set_port(&mut url, &value).ok()?,
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return None,
    }
    Some(url.into())
}

fn parse_query(query: String) -> Vec<Vec<String>> {
    let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
    pairs.map(|(name, value)| vec![name, value]).collect()
}

fn write_query(pairs: Vec<List<(String, String)>>) -> String {
    let pairs = pairs.into_iter().map(|List(pair)| pair);
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
