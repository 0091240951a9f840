import warnings
from xml.etree import ElementTree

from matplotlib.figure import Figure

from provenet import ProvenetWarning
from provenet.report.figure_files import save_figure


def warnings_for(label, path):
    figure = Figure(layout="constrained")
    figure.subplots().set_xlabel(label)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        save_figure(figure, path)
    return figure, caught


def test_a_letter_that_the_default_font_lacks_comes_from_another(tmp_path):
    # Matplotlib ships STIX, which has the script capitals that DejaVu Sans lacks.
    figure, caught = warnings_for("\U0001d49c", tmp_path / "f.png")
    assert not caught and len(figure.axes[0].xaxis.label.get_fontfamily()) == 2


def test_letters_that_no_font_has_give_one_plain_warning(tmp_path):
    _, caught = warnings_for("\U00018800\U00018801", tmp_path / "f.png")
    assert [each.category for each in caught] == [ProvenetWarning]
    assert "no installed font" in str(caught[0].message)


def test_a_control_character_does_not_spoil_an_svg_file(tmp_path):
    _, caught = warnings_for("a\x1b[31m", tmp_path / "f.svg")
    assert not caught and ElementTree.parse(tmp_path / "f.svg").getroot().tag.endswith("svg")
