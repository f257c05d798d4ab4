import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from medcon.embeddings import Embeddings
from medcon.evaluation.prefixes import Prefixes
from medcon.evaluation.row_sums import STRIP

TOKENS = list("abcde")
spans = st.lists(st.tuples(st.sampled_from([0, 7]), st.integers(0, 13)), min_size=1, max_size=9)


@given(st.lists(st.integers(0, 4), min_size=20, max_size=20), spans)
def test_running_totals_equal_each_prefix_on_its_own(ids, spans):
    starts, lengths = np.array(spans).T
    prefixes = Prefixes(np.array(ids, np.int32), starts.copy(), (starts + lengths)[None])
    parts = [ids[start : start + length] for start, length in spans]
    vectors = np.random.default_rng(0).standard_normal((5, STRIP + 3), np.float32)
    embeddings = Embeddings(TOKENS, vectors, np.array([1, 2, 30, 0, 5]))

    expected = embeddings.embed([[TOKENS[i] for i in part] for part in parts])
    np.testing.assert_allclose(prefixes.directions(embeddings), normalize(expected), atol=1e-5)
    counts = [[part.count(token) for token in range(5)] for part in parts]
    assert prefixes.counts(5).toarray().tolist() == counts
