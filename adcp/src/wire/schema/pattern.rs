//! ECMA-262 regular expressions, each on the fastest engine that can run it.

use std::ops::RangeInclusive;

pub(super) struct Pattern {
    pub source: String,
    engine: Engine,
}

enum Engine {
    /// `^[class]{m,n}$` over ASCII, as most ids and codes are.
    Run(Box<[bool; 256]>, RangeInclusive<usize>),
    /// Takes linear time whatever the text.
    Automaton(regex::Regex),
    /// For look-around and back-references, which an automaton lacks.
    Backtracking(regress::Regex),
}

impl Pattern {
    pub fn new(source: &str) -> Result<Pattern, String> {
        let quick = run(source)
            .or_else(|| regex::Regex::new(&translate(source)?).ok().map(Engine::Automaton));
        let engine = match quick {
            Some(engine) => engine,
            None => Engine::Backtracking(
                regress::Regex::new(source).map_err(|error| format!("bad pattern: {error}"))?,
            ),
        };
        Ok(Pattern { source: source.to_owned(), engine })
    }

    /// Whether the pattern occurs anywhere in `text`.
    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        match &self.engine {
            Engine::Run(class, count) => {
                count.contains(&text.len()) && text.bytes().all(|byte| class[usize::from(byte)])
            }
            Engine::Automaton(regex) => regex.is_match(text),
            Engine::Backtracking(regex) => regex.find(text).is_some(),
        }
    }
}

fn run(source: &str) -> Option<Engine> {
    let (class, count) = source.strip_prefix("^[")?.strip_suffix('$')?.split_once(']')?;
    if !class.is_ascii() || class.starts_with('^') || class.contains('\\') {
        return None;
    }
    let count = match count {
        "+" => 1..=usize::MAX,
        "*" => 0..=usize::MAX,
        _ => {
            let bounds = count.strip_prefix('{')?.strip_suffix('}')?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
            least.parse().ok()?..=most.parse().ok()?
        }
    };
    let mut allowed = Box::new([false; 256]);
    let mut rest = class.as_bytes();
    loop {
        let (from, to, after) = match rest {
            [from, b'-', to, after @ ..] => (from, to, after),
            [only, after @ ..] => (only, only, after),
            [] => return Some(Engine::Run(allowed, count)),
        };
        allowed.get_mut(usize::from(*from)..=usize::from(*to))?.fill(true);
        rest = after;
    }
}

/// The same pattern in the `regex` crate's syntax, whose classes are wider by default.
fn translate(source: &str) -> Option<String> {
    const SPACE: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
    if ["[]", "[^]", "--"].iter().any(|odd| source.contains(odd)) {
        return None;
    }
    let (mut out, mut in_class) = (String::new(), false);
    let mut letters = source.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => {
                let escaped = letters.next()?;
                let class = match escaped.to_ascii_lowercase() {
                    'd' => "0-9",
                    'w' => "0-9A-Za-z_",
                    's' => SPACE,
                    'a' | 'b' | 'z' | '<' | '>' => return None,
                    _ => {
                        out.extend(['\\', escaped]);
                        continue;
                    }
                };
                out.extend([if escaped.is_ascii_uppercase() { "[^" } else { "[" }, class, "]"]);
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', letter]),
            '.' if !in_class => out.push_str(r"[^\n\r\u2028\u2029]"),
            _ => {
                in_class = (in_class || letter == '[') && letter != ']';
                out.push(letter);
            }
        }
    }
    Some(out)
}
