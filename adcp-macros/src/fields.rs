//! `#[applies(..)]`, `#[by_hand(..)]` and `#[refuses(..)]`: the request fields that a handler declares.
//! `#[reports(..)]`: the fields of a media buy that its upstream reports back.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{Error, Ident, ImplItemFn, Path};

/// Each attribute, with the SDK's name for what it says.
const ATTRIBUTES: [(&str, &str); 4] =
    [("applies", "Applies"), ("by_hand", "ByHand"), ("refuses", "Refuses"), ("reports", REPORTS)];
const REPORTS: &str = "Reports";

/// The fields in one method's attributes.
#[derive(Default)]
pub struct Declared(Vec<(Ident, Vec<Field>)>);

struct Field {
    name: Ident,
    inner: Vec<Field>,
}

impl Field {
    fn parse(meta: ParseNestedMeta) -> syn::Result<Field> {
        let (name, mut inner) = (meta.path.require_ident()?.clone(), Vec::new());
        if meta.input.peek(syn::token::Paren) {
            meta.parse_nested_meta(|meta| Field::parse(meta).map(|field| inner.push(field)))?;
        }
        Ok(Field { name, inner })
    }

    /// Adds the pointer of each innermost field, with its name.
    fn pointers<'a>(&'a self, outer: &str, all: &mut Vec<(String, &'a Ident)>) {
        let pointer = format!("{outer}/{}", self.name);
        self.inner.iter().for_each(|inner| inner.pointers(&pointer, all));
        all.extend(self.inner.is_empty().then_some((pointer, &self.name)));
    }

    /// Code that reads this field of `value`, so that the compiler reports a wrong name where it was written.
    fn access(&self) -> TokenStream {
        let (name, inner) = (&self.name, self.inner.iter().map(Field::access));
        if self.inner.is_empty() {
            return quote!(let _ = &value.#name;);
        }
        quote!({
            let field = &value.#name;
            let held = field.inside();
            let value = held.first_arm();
            #(#inner)*
        })
    }
}

impl Declared {
    /// Takes the declarations out of a method's attributes.
    pub fn take(method: &mut ImplItemFn, errors: &mut Vec<Error>) -> Declared {
        let (mut declared, lists_buys) =
            (Declared::default(), method.sig.ident == "get_media_buys");
        method.attrs.retain(|attribute| {
            let known = ATTRIBUTES.iter().find(|(name, _)| attribute.path().is_ident(name));
            let Some((_, handling)) = known else { return true };
            if *handling == REPORTS && !lists_buys {
                errors.push(Error::new_spanned(attribute, "`reports` belongs on `get_media_buys`"));
                return false;
            }
            let mut fields = Vec::new();
            let each = |meta: ParseNestedMeta| Field::parse(meta).map(|field| fields.push(field));
            errors.extend(attribute.parse_nested_meta(each).err());
            declared.0.push((Ident::new(handling, Span::call_site()), fields));
            false
        });
        let all = declared.pointers();
        for (index, (_, pointer, name)) in all.iter().enumerate() {
            if all[..index].iter().any(|(_, earlier, _)| earlier == pointer) {
                errors.push(Error::new_spanned(name, format!("`{name}` is declared twice")));
            }
        }
        declared
    }

    /// Each declared field, with its handling. An object comes before the fields in it, which override it.
    fn pointers(&self) -> Vec<(&Ident, String, &Ident)> {
        let mut all = Vec::new();
        for (handling, fields) in &self.0 {
            let mut own = Vec::new();
            fields.iter().for_each(|field| field.pointers("", &mut own));
            all.extend(own.into_iter().map(|(pointer, name)| (handling, pointer, name)));
        }
        all.sort_by_key(|(_, pointer, _)| pointer.matches('/').count());
        all
    }

    /// The declarations as the SDK takes them, if there are any.
    pub fn list(&self, sdk: &Path) -> Option<TokenStream> {
        let entries = self.pointers().into_iter().map(|(handling, pointer, _)| {
            quote!((#sdk::platform::__private::Handling::#handling, #pointer))
        });
        (!self.0.is_empty()).then(|| quote!(&[#(#entries),*]))
    }

    /// Items that compile only if each name is a field of the request of `tool`, or of a media buy.
    pub fn check(&self, sdk: &Path, tool: &Ident) -> TokenStream {
        let item = |name: TokenStream, of: TokenStream, is_reported: bool| {
            let own = self.0.iter().filter(|(handling, _)| (handling == REPORTS) == is_reported);
            let accesses: Vec<_> = own.flat_map(|(_, fields)| fields).map(Field::access).collect();
            (!accesses.is_empty()).then(|| {
                quote! {
                    fn #name(value: &#of) {
                        use #sdk::platform::__private::{Arms as _, Whole as _};
                        use #sdk::types::reflect::{Bare as _, Container as _};
                        #(#accesses)*
                    }
                }
            })
        };
        let request = quote!(<#tool as #sdk::types::Tool>::Request);
        let declared = item(quote!(declared_fields), request, false);
        let reported = item(quote!(reported_fields), quote!(#sdk::types::MediaBuyState), true);
        quote!(#declared #reported)
    }
}
