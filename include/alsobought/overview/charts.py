"""Charts as SVG that needs no script and no network."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from alsobought.core import days

STYLE = Style(
    background="transparent",
    plot_background="transparent",
    foreground="#475467",
    foreground_strong="#475467",
    foreground_subtle="#d0d5dd",
    guide_stroke_color="#eaecf0",
    major_guide_stroke_color="#eaecf0",
    guide_stroke_dasharray="none",
    major_guide_stroke_dasharray="none",
    colors=("#2563eb", "#f59e0b", "#94a3b8", "#10b981", "#a855f7"),
    value_colors=("#101828",),
    opacity="1",
    font_family="system-ui, sans-serif",
    label_font_size=13,
    major_label_font_size=13,
    value_font_size=13,
    legend_font_size=13,
)
COMMON = {"style": STYLE, "js": (), "width": 560, "height": 250, "margin": 8, "disable_xml_declaration": True}
LABELS = 5


def bars(values: Mapping[str, float], spell: Callable[[float], str]) -> Markup:
    chart = pygal.HorizontalBar(
        **COMMON,
        show_legend=False,
        show_x_labels=False,
        print_values=True,
        print_values_position="top",
        value_formatter=spell,
        range=(0, max(values.values()) * 1.22 or 1),  # room for the longest bar's figure
        rounded_bars=3,
    )
    chart.x_labels = list(values)[::-1]
    chart.add("", list(values.values())[::-1])
    return _svg(chart)


def columns_by_day(values: Mapping[dt.date, int]) -> Markup:
    chart = pygal.Bar(**COMMON, show_legend=False, max_scale=5, value_formatter="{:,.0f}".format)
    chart.add("", [values.get(day, 0) for day in _label_days(chart, min(values), max(values))])
    return _svg(chart)


def lines_by_day(series: Mapping[str, Mapping[dt.date, float]]) -> Markup:
    chart = pygal.Line(
        **COMMON,
        legend_at_bottom=True,
        legend_at_bottom_columns=len(series),
        truncate_legend=-1,
        include_x_axis=True,
        max_scale=5,
        stroke_style={"width": 2},
        value_formatter="{:.3g}".format,
    )
    known = [day for values in series.values() for day in values]
    shown = _label_days(chart, min(known), max(known))
    for name, values in series.items():
        chart.add(name, [values.get(day) for day in shown])
    return _svg(chart)


def _label_days(chart: Any, first: dt.date, last: dt.date) -> list[dt.date]:
    shown = days.between(first, last)
    chart.x_labels = [f"{day.day} {day:%b}" for day in shown]
    chart.x_labels_major_count, chart.show_minor_x_labels, chart.truncate_label = LABELS, False, -1
    chart.margin_right = 24
    return shown


def _svg(chart: Any) -> Markup:
    def without_scripts(root: Any) -> Any:
        for parent in root.findall(".//script/.."):
            parent.remove(parent.find("script"))
        return root

    chart.add_xml_filter(without_scripts)
    return Markup(chart.render(is_unicode=True))
