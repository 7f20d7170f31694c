import bm25s
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.ranking.bm25 import Bm25

terms = st.lists(st.sampled_from("abcdefgh"), max_size=20)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(terms, max_size=8).filter(any), terms)
def test_scores_are_those_of_the_bm25s_library(documents, query):
    theirs, query = bm25s.BM25(k1=4.5), [*query, "unheard"]
    theirs.index(documents, show_progress=False)
    assert Bm25(documents, 4.5).scores(query) == pytest.approx(theirs.get_scores(query), rel=1e-5)


@pytest.mark.parametrize("documents", [[], [[]], [[], []]])
def test_documents_without_terms_score_nothing(documents):
    assert Bm25(documents, 4.5).scores(["a"]).tolist() == [0] * len(documents)
