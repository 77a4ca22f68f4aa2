// SPDX-License-Identifier: GPL-2.0

//! Checks that no two Rust files of the repository import each other.
//!
//! A file imports another if it contains a path, in a `use` or anywhere else, that leads into the
//! other's module from `crate`, `super`, `self` or a child module. A `mod` declaration is not an
//! import, and a re-exported item belongs to the file that re-exports it.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The names on a path from the crate root.
type ModulePath = Vec<String>;

struct CrateScanner<'a> {
    read_file: &'a dyn Fn(&Path) -> Option<String>,
    module_files: BTreeMap<ModulePath, PathBuf>,
    /// Each path in the crate, and the file that contains it.
    references: Vec<(PathBuf, ModulePath)>,
}

impl CrateScanner<'_> {
    /// Scans `file` if it exists. Its child modules are in `directory`.
    fn scan_file(&mut self, file: &Path, directory: &Path, module: &ModulePath) {
        if let Some(text) = (self.read_file)(file) {
            self.module_files.insert(module.clone(), file.into());
            self.scan_tokens(text.parse().unwrap(), file, directory, module);
        }
    }

    fn scan_tokens(
        &mut self,
        stream: TokenStream,
        file: &Path,
        directory: &Path,
        module: &ModulePath,
    ) {
        let tokens = Vec::from_iter(stream);
        let mut rest = &tokens[..];
        let mut path_attribute = None;
        while let [token, following @ ..] = rest {
            rest = match (token, following) {
                (TokenTree::Ident(keyword), [TokenTree::Ident(name), body, after @ ..])
                    if keyword == "mod" =>
                {
                    let child = [&module[..], &[name.to_string()]].concat();
                    let directory = directory.join(name.to_string());
                    if let TokenTree::Group(body) = body {
                        self.scan_tokens(body.stream(), file, &directory, &child);
                    } else if let Some(path) = path_attribute.take() {
                        let path = file.parent().unwrap().join(path);
                        self.scan_file(&path, path.parent().unwrap(), &child);
                    } else {
                        self.scan_file(&directory.with_extension("rs"), &directory, &child);
                        self.scan_file(&directory.join("mod.rs"), &directory, &child);
                    }
                    after
                }
                (TokenTree::Ident(_), _) if strip_separator(following).is_some() => {
                    self.scan_path(rest, file, module.clone())
                }
                (TokenTree::Group(group), _) => {
                    path_attribute = parse_path_attribute(group.stream()).or(path_attribute);
                    self.scan_tokens(group.stream(), file, directory, module);
                    following
                }
                _ => following,
            };
        }
    }

    /// Records the path or `use` tree at the start of `tokens`, and returns the tokens after it.
    fn scan_path<'t>(
        &mut self,
        tokens: &'t [TokenTree],
        file: &Path,
        mut path: ModulePath,
    ) -> &'t [TokenTree] {
        let rest = match tokens {
            [TokenTree::Ident(name), rest @ ..] => {
                match name.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.into()),
                }
                match strip_separator(rest) {
                    Some(rest) => return self.scan_path(rest, file, path),
                    None => rest,
                }
            }
            [TokenTree::Group(list), rest @ ..] => {
                let items = Vec::from_iter(list.stream());
                for item in items
                    .split(|token| token.to_string() == ",")
                    .filter(|item| !item.is_empty())
                {
                    self.scan_path(item, file, path.clone());
                }
                return rest;
            }
            _ => tokens,
        };
        self.references.push((file.into(), path));
        rest
    }
}

/// Returns the tokens after a leading `::`.
fn strip_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let is_colon =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
    let (separator, rest) = tokens.split_at_checked(2)?;
    separator.iter().all(is_colon).then_some(rest)
}

/// Returns `FILE` if `stream` is `path = "FILE"`.
fn parse_path_attribute(stream: TokenStream) -> Option<String> {
    match &Vec::from_iter(stream)[..] {
        [TokenTree::Ident(key), _, TokenTree::Literal(file)] if key == "path" => {
            Some(file.to_string().replace('"', ""))
        }
        _ => None,
    }
}

/// Returns each pair of files that import each other in the crate whose root file is `root`.
fn find_mutual_imports(root: &Path, read_file: &dyn Fn(&Path) -> Option<String>) -> Vec<String> {
    let mut scanner = CrateScanner {
        read_file,
        module_files: BTreeMap::new(),
        references: Vec::new(),
    };
    scanner.scan_file(root, root.parent().unwrap(), &Vec::new());
    let imports = BTreeSet::from_iter(scanner.references.iter().map(|(file, path)| {
        let mut prefixes = (0..=path.len()).rev().map(|length| &path[..length]);
        (
            file,
            prefixes
                .find_map(|prefix| scanner.module_files.get(prefix))
                .unwrap(),
        )
    }));
    let mutual = imports
        .iter()
        .filter(|&&(a, b)| a < b && imports.contains(&(b, a)));
    mutual
        .map(|(a, b)| format!("{} and {}", a.display(), b.display()))
        .collect()
}

#[test]
fn no_two_files_import_each_other() {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../..")).unwrap();
    let read_file = |path: &Path| fs::read_to_string(path).ok();
    let is_crate_root = |path: &PathBuf| {
        let is_kernel_module = read_file(path).unwrap().contains("\nmodule! {");
        is_kernel_module || path.ends_with("lib.rs") || path.ends_with("main.rs")
    };
    let files = ["rust/**/*.rs", "tools/**/*.rs"].map(|pattern| glob::glob(pattern).unwrap());
    let roots = Vec::from_iter(
        files
            .into_iter()
            .flatten()
            .map(Result::unwrap)
            .filter(is_crate_root),
    );
    assert!(
        roots.contains(&"rust/driver/amd_ibs.rs".into()),
        "{roots:?}"
    );
    let pairs = Vec::from_iter(
        roots
            .iter()
            .flat_map(|root| find_mutual_imports(root, &read_file)),
    );
    assert!(
        pairs.is_empty(),
        "these files import each other:\n{}",
        pairs.join("\n")
    );
}

#[test]
fn mutual_imports_are_found_in_every_form() {
    for (parent, child, is_mutual) in [
        ("pub use b::B;", "use super::A;", true),
        (
            "fn f() { b::g() }",
            "use crate::{other, a::{self, A}};",
            true,
        ),
        (
            "use self::b::*;",
            "mod tests { fn f() { m!(super::super::f()) } }",
            true,
        ),
        ("", "use super::A;", false),
        (
            "use b::B;",
            "mod tests { use super::*; } // use super::A;",
            false,
        ),
        (
            "use b::B;",
            "use crate::a::c::C; pub(super) struct B;",
            false,
        ),
        ("use other::b::B;", "use super::A;", false),
    ] {
        let read_file = |path: &Path| match path.to_str()? {
            "src/lib.rs" => Some("mod a;".into()),
            "src/a/mod.rs" => Some(format!("mod b; #[path = \"d.rs\"] mod c; {parent}")),
            "src/a/b.rs" => Some(child.into()),
            "src/a/d.rs" => Some(String::new()),
            _ => None,
        };
        let pairs = find_mutual_imports(Path::new("src/lib.rs"), &read_file);
        let expected = is_mutual.then_some("src/a/b.rs and src/a/mod.rs");
        assert_eq!(pairs, Vec::from_iter(expected), "{parent} / {child}");
    }
}
