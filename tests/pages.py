"""The page and the report as a reader sees them."""

import re
from collections import defaultdict
from html.parser import HTMLParser

from alsobought.overview import render
from alsobought.overview.question import Question

MEASURE = """body => {
  const small = [], broken = [], nodes = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode()) {
    const node = nodes.currentNode;
    for (const word of node.data.matchAll(/[a-z]{2,}/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()];
      if (boxes.some(box => box.height < 12)) small.push(word[0]);
      if (boxes.length > 1 && !node.parentElement.closest("code, .paths")) broken.push(word[0]);
    }
  }
  const boxes = [document.documentElement, ...body.querySelectorAll(".card")];
  return {
    is_dark: getComputedStyle(body).backgroundColor.match(/\\d+/)[0] < 128,
    small,
    broken,
    too_wide: boxes.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText.slice(0, 40)),
  };
}"""


def legibility(page):
    """What a browser's page or frame looks like: its theme, and its words and boxes that are hard to read."""
    return page.locator("body").evaluate(MEASURE)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.open = [], [], []
        self.texts, self.tables, self.items = defaultdict(str), defaultdict(list), defaultdict(list)
        self.feed(html)
        self.text = self.within(None)

    @classmethod
    def of(cls, settings, may_show_users=True, **question):
        return cls(render.page(settings, Question(**question), may_show_users=may_show_users))

    def within(self, id):
        return " ".join(self.texts[id].split())

    def rows(self, id):
        """The cells of the table in an element, without its header."""
        return [[" ".join(cell.split()) for cell in row] for row in self.tables[id] if row]

    @property
    def served(self):
        return self.items["served"]

    @property
    def removed(self):
        return {item: rule for _, item, rule in self.rows("removed")}

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes.items() if re.search("src|href", name)]
        self.open.append((tag, attributes.get("id")))
        for id in {id for _, id in self.open}:
            if tag == "tr":
                self.tables[id].append([])
            elif tag == "td":
                self.tables[id][-1].append("")
            elif tag == "a" and "title" in attributes and (id != "served" or len(self.tables[id][-1]) == 2):
                self.items[id].append(attributes["title"])

    def handle_endtag(self, tag):
        while self.open.pop()[0] != tag:
            pass

    def handle_data(self, data):
        tags = {tag for tag, _ in self.open}
        for id in () if tags & {"style", "script"} else {id for _, id in self.open}:
            self.texts[id] += data
            if "td" in tags:
                self.tables[id][-1][-1] += data
