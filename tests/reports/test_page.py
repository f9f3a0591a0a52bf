import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from bowstring.reports import page

TEMPLATE = """{% extends "base.html" %}{% from "parts.html" import figure, table with context %}
{% block title %}{{ name }}{% endblock %}
{% block content %}{{ figure("line", name) }}{{ table([name], [[name]]) }}{% endblock %}"""


def test_users_text_stays_text_in_the_page_and_its_figures(tmp_path, monkeypatch):
    loader = jinja2.ChoiceLoader([jinja2.DictLoader({"test.html": TEMPLATE}), page._TEMPLATES.loader])
    monkeypatch.setattr(page._TEMPLATES, "loader", loader)
    name = r'"><script>$\nosuchsymbol$'
    with page.figure_style():
        figure = Figure(figsize=(2, 1))
        figure.subplots().set_title(name)
    page.write_page(tmp_path / "page.html", "test.html", {"line": figure}, tmp_path / "figures", name=name)

    html = (tmp_path / "page.html").read_text()
    assert "<script>" not in html
    assert html.count("&lt;script&gt;") == 6
    assert 'src="data:image/png;base64,iVBOR' in html
    assert (tmp_path / "figures/line.pdf").read_bytes().startswith(b"%PDF")
    assert mpl.rcParams["text.parse_math"]
