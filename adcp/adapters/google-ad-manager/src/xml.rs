//! An XML element, whole. Ad Manager resets what an update leaves out, so a line item goes back as it came.

use std::str::FromStr;

use adcp::{Error, Result};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, BytesText, Event};
use quick_xml::{Reader, Writer};

const DEEPEST: usize = 64;

/// An element. Names have no prefix, and the only attribute that is kept is `xsi:type`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    pub name: String,
    pub kind: Option<String>,
    pub text: String,
    pub children: Vec<Element>,
}

/// An element that has only text.
pub fn leaf(name: &str, text: impl ToString) -> Element {
    Element { name: name.to_owned(), text: text.to_string(), ..Element::default() }
}

/// An element that has others.
pub fn node(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    Element { name: name.to_owned(), children: Vec::from_iter(children), ..Element::default() }
}

fn opened(tag: &BytesStart) -> Result<Element> {
    let mut element = node(tag.local_name().as_ref(), []);
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(Error::internal)?;
        if attribute.key.local_name().as_ref() == "type" {
            element.kind = attribute.value.rsplit(':').next().map(str::to_owned);
        }
    }
    Ok(element)
}

impl Element {
    /// Reads a document's root.
    pub fn parse(xml: &str) -> Result<Element> {
        let (mut reader, mut open) = (Reader::from_str(xml), Vec::<Element>::new());
        reader.config_mut().expand_empty_elements = true;
        loop {
            let text = match reader.read_event().map_err(Error::internal)? {
                Event::Start(tag) if open.len() < DEEPEST => {
                    open.push(opened(&tag)?);
                    continue;
                }
                Event::End(_) => {
                    let ended = open.pop().unwrap_or_default();
                    let Some(parent) = open.last_mut() else { return Ok(ended) };
                    parent.children.push(ended);
                    continue;
                }
                Event::Text(text) => text.xml10_content().into_owned(),
                Event::CData(text) => text.xml10_content().into_owned(),
                Event::GeneralRef(entity) => {
                    match entity.resolve_char_ref().map_err(Error::internal)? {
                        Some(letter) => letter.to_string(),
                        None => resolve_xml_entity(&entity).unwrap_or_default().to_owned(),
                    }
                }
                Event::Start(_) | Event::Eof => {
                    return Err(Error::internal("the XML is cut short or too deep"));
                }
                _ => continue,
            };
            open.last_mut().into_iter().for_each(|element| element.text += &text);
        }
    }

    /// A SOAP envelope, whose header and body are in `namespace`.
    pub fn envelope(namespace: &str, header: &[Element], body: &Element) -> Result<String> {
        let mut writer = Writer::new(Vec::new());
        let namespaces = [
            ("xmlns:soap", "http://schemas.xmlsoap.org/soap/envelope/"),
            ("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance"),
            ("xmlns", namespace),
        ];
        writer.create_element("soap:Envelope").with_attributes(namespaces).write_inner_content(
            |writer| {
                node("soap:Header", header.to_vec()).write(writer)?;
                writer
                    .create_element("soap:Body")
                    .write_inner_content(|writer| body.write(writer))
                    .map(drop)
            },
        )?;
        String::from_utf8(writer.into_inner()).map_err(Error::internal)
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let tag = writer
            .create_element(&self.name)
            .with_attributes(self.kind.as_deref().map(|kind| ("xsi:type", kind)));
        match self.children.is_empty() {
            true => tag.write_text_content(BytesText::new(&self.text)).map(drop),
            false => tag
                .write_inner_content(|writer| {
                    self.children.iter().try_for_each(|own| own.write(writer))
                })
                .map(drop),
        }
    }

    /// Gives it an `xsi:type`.
    pub fn of_kind(self, kind: &str) -> Element {
        Element { kind: Some(kind.to_owned()), ..self }
    }

    /// Gives it another name.
    pub fn named(self, name: &str) -> Element {
        Element { name: name.to_owned(), ..self }
    }

    /// The elements at a path, such as `targeting/geoTargeting/targetedLocations`.
    pub fn all(&self, path: &str) -> Vec<&Element> {
        path.split('/').fold(vec![self], |found, name| {
            found.into_iter().flat_map(|own| &own.children).filter(|own| own.name == name).collect()
        })
    }

    /// The text of the first element at a path, or else nothing.
    pub fn text(&self, path: &str) -> &str {
        self.all(path).first().map_or("", |own| &own.text)
    }

    /// The value of each element at a path.
    pub fn values<T: FromStr>(&self, path: &str) -> Vec<T> {
        self.all(path).iter().filter_map(|own| own.text.parse().ok()).collect()
    }

    /// The value at a path, which must be there.
    pub fn value<T: FromStr>(&self, path: &str) -> Result<T> {
        self.text(path)
            .parse()
            .map_err(|_| Error::internal(format!("Ad Manager's {} has no {path}", self.name)))
    }

    /// Puts `new` in place of the children called `name`. `order` has their type's elements, in the schema's order.
    pub fn set(&mut self, order: &str, name: &str, new: impl IntoIterator<Item = Element>) {
        self.children.retain(|own| own.name != name);
        self.children.extend(new);
        self.children
            .sort_by_cached_key(|own| order.split_whitespace().position(|name| name == own.name));
    }
}
