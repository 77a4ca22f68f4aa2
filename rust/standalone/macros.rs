// SPDX-License-Identifier: GPL-2.0

//! The attribute macros of the `pin_init` stand-in.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

/// Splits an item into the tokens before its braces and the tokens inside them.
fn split_item(item: TokenStream) -> (Vec<TokenTree>, Vec<TokenTree>) {
    let mut header: Vec<_> = item.into_iter().collect();
    match header.pop() {
        Some(TokenTree::Group(body)) if body.delimiter() == Delimiter::Brace => {
            (header, body.stream().into_iter().collect())
        }
        _ => panic!("expected an item that ends in braces"),
    }
}

fn join_item(mut header: Vec<TokenTree>, body: impl IntoIterator<Item = TokenTree>) -> TokenStream {
    header.push(Group::new(Delimiter::Brace, body.into_iter().collect()).into());
    header.into_iter().collect()
}

/// Removes the `#[pin]` markers from a struct. The stand-in treats every field as pinned.
#[proc_macro_attribute]
pub fn pin_data(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    let (header, body) = split_item(item);
    let mut fields = Vec::new();
    for token in body {
        if token.to_string() == "[pin]" {
            fields.pop(); // The `#` before it.
        } else {
            fields.push(token);
        }
    }
    join_item(header, fields)
}

/// Makes the method of an `impl PinnedDrop` unsafe, and adds the `impl Drop` that calls it.
#[proc_macro_attribute]
pub fn pinned_drop(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    let (header, mut body) = split_item(item);
    let find_ident = |tokens: &[TokenTree], name: &str| {
        let index = tokens.iter().position(|token| token.to_string() == name);
        index.unwrap_or_else(|| panic!("expected `{name}` in a #[pinned_drop] item"))
    };

    let index = find_ident(&body, "fn");
    body.insert(index, Ident::new("unsafe", body[index].span()).into());

    let mut drop_header = header.clone();
    let index = find_ident(&header, "PinnedDrop");
    drop_header[index] = Ident::new("Drop", header[index].span()).into();
    // SAFETY of the generated code: a value is dropped once, and is not moved afterwards.
    let drop_body: TokenStream = "fn drop(&mut self) {
        unsafe { ::pin_init::PinnedDrop::drop(::core::pin::Pin::new_unchecked(self)) }
    }"
    .parse()
    .expect("the method is valid Rust");

    TokenStream::from_iter([join_item(header, body), join_item(drop_header, drop_body)])
}
