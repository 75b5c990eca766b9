//! Finds the handlers that make their writes in steps.

use syn::visit::Visit;
use syn::{Expr, ExprMethodCall, FnArg, Ident, ImplItemFn, Pat};

/// Whether a method has `#[steps]`, which this removes, or calls `step` on its own context.
pub fn take(method: &mut ImplItemFn) -> bool {
    let count = method.attrs.len();
    method.attrs.retain(|attribute| !attribute.path().is_ident("steps"));
    let is_declared = method.attrs.len() < count;
    let Some(FnArg::Typed(last)) = method.sig.inputs.last() else { return is_declared };
    let Pat::Ident(context) = &*last.pat else { return is_declared };
    let mut search = Search { context: &context.ident, is_found: is_declared };
    search.visit_block(&method.block);
    search.is_found
}

struct Search<'a> {
    context: &'a Ident,
    is_found: bool,
}

impl Visit<'_> for Search<'_> {
    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        self.is_found |= call.method == "step"
            && matches!(&*call.receiver, Expr::Path(own) if own.path.is_ident(self.context));
        syn::visit::visit_expr_method_call(self, call);
    }
}
