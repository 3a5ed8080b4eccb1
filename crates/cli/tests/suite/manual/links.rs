use super::{Page, pages, repository};

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Page) -> Vec<String> {
    let anchor = |heading: &String| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    page.prose.iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    path.exists() && (anchor.is_empty() || anchors(&Page::read(&path)).contains(&anchor.into()))
}

fn broken_links(page: &Page) -> Vec<String> {
    let links = page.prose.iter().flat_map(|line| line.split("](").skip(1));
    let links = links.filter_map(|rest| Some(rest.split_once(')')?.0));
    let broken = links.filter(|link| !link.contains("://") && !leads_somewhere(page, link));
    broken.map(str::to_owned).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let found = pages().into_iter().map(|page| (broken_links(&page), page.path));
    let broken: Vec<_> = found.filter(|(links, _)| !links.is_empty()).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_page_or_heading_is_found() {
    let text = "[a](docs/install.md#upgrading) [b](docs/install.md#gone) [c](gone.md) [d](#gone)";
    let page = Page::parse(&repository().join("README.md"), text);
    assert_eq!(broken_links(&page), ["docs/install.md#gone", "gone.md", "#gone"]);
}
