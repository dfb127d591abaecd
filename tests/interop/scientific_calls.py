"""scikit-learn's estimators and SciPy's functions on tensors and on arrays. It prints verdicts.

It runs in a process of its own, as SciPy reads SCIPY_ARRAY_API when it is imported.
"""

import json
import traceback
import warnings

import numpy as np
import sklearn
from scipy import fft, signal, stats
from sklearn import decomposition, linear_model, model_selection, pipeline, preprocessing
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

import vkops as vk

RNG = np.random.default_rng(0)
DATA = RNG.standard_normal((60, 4)) @ RNG.random((4, 4)) + 6
CLASSES = np.digitize(DATA @ [1, -1, 0.5, 0] + RNG.normal(0, 0.5, 60), [2.7, 3.3])


def pca(solver, **options):
    return decomposition.PCA(3, svd_solver=solver, random_state=0, **options)


RIDGE, ALPHAS = linear_model.Ridge(solver="svd"), {"alpha": [0.1, 10]}
ESTIMATORS = [
    *(preprocessing.Binarizer(threshold=6), preprocessing.MinMaxScaler()),
    *(preprocessing.Normalizer(), preprocessing.PolynomialFeatures()),
    *(preprocessing.StandardScaler(), GaussianNB(), LinearDiscriminantAnalysis()),
    *(pca("full"), pca("covariance_eigh"), pca("randomized", power_iteration_normalizer="QR")),
    *(RIDGE, linear_model.RidgeCV(), linear_model.RidgeClassifier(solver="svd")),
    *(linear_model.RidgeClassifierCV(), linear_model.LogisticRegression(max_iter=5)),
    linear_model.PoissonRegressor(max_iter=5),
    Nystroem(n_components=8, random_state=0),
    GaussianMixture(2, init_params="random", random_state=0),
    pipeline.make_union(pca("full"), preprocessing.StandardScaler()),
    model_selection.GridSearchCV(RIDGE, ALPHAS, cv=2),
    model_selection.RandomizedSearchCV(RIDGE, ALPHAS, n_iter=2, cv=2, random_state=0),
]


def fitted(estimator):
    def call(xp, x):
        own = sklearn.clone(estimator).fit(x, xp.asarray(CLASSES))
        methods = "predict", "predict_proba", "decision_function", "transform"
        found = [getattr(own, name)(x) for name in methods if hasattr(own, name)]
        if isinstance(own, LinearDiscriminantAnalysis):  # a singular vector's sign is left open
            found[-1] = abs(found[-1])
        return found

    return call


CALLS = {repr(each): fitted(each) for each in ESTIMATORS}
CALLS["KernelCenterer"] = lambda xp, x: preprocessing.KernelCenterer().fit_transform(x @ x.T)
CALLS["LabelEncoder"] = lambda xp, x: preprocessing.LabelEncoder().fit_transform(x[:, 0] // 1)


def add(module, names, arguments):
    for name in names.split():
        function = getattr(module, name)
        CALLS[f"{module.__name__}.{name}"] = lambda xp, x, f=function: f(*arguments(xp, x))


add(fft, "fft ifft fft2 ifft2 fftn ifftn irfft irfft2 irfftn", lambda xp, x: [x + 1j * x[::-1]])
add(fft, "rfft rfft2 rfftn hfft ihfft fftshift ifftshift dct idct dstn", lambda xp, x: [x])
add(fft, "fht ifht", lambda xp, x: [x[:, 0], 0.1, 0.5])
add(signal, "convolve correlate fftconvolve oaconvolve", lambda xp, x: [x[:, 0], x[:7, 1]])
add(signal, "convolve2d correlate2d", lambda xp, x: [x, x[:2, :2]])
add(signal, "detrend hilbert hilbert2 envelope medfilt wiener", lambda xp, x: [x])
add(signal, "resample", lambda xp, x: [x, 25])
add(signal, "savgol_filter", lambda xp, x: [x[:, 0], 9, 2])
add(signal, "resample_poly", lambda xp, x: [x, 3, 2])
add(signal, "lfilter filtfilt", lambda xp, x: [x[0], xp.asarray([1, 0.5]), x[:, 1]])
add(signal, "freqz bilinear normalize", lambda xp, x: [x[0], x[1]])
add(signal, "butter", lambda xp, x: [4, xp.asarray([0.2, 0.4]), "bandpass"])
add(signal, "firwin", lambda xp, x: [15, xp.asarray([0.3])])
add(signal, "sosfilt", lambda xp, x: [xp.asarray(signal.butter(4, 0.2, output="sos")), x.T])
ONE_SAMPLE = """circmean circstd circvar describe differential_entropy directional_stats entropy
gmean gstd gzscore hmean iqr jarque_bera kstat kstatvar kurtosis kurtosistest lmoment
median_abs_deviation mode moment normaltest rankdata sem sigmaclip skew skewtest tmax tmean tmin
tsem tstd tvar variation zscore chisquare power_divergence"""
TWO_SAMPLES = """alexandergovern ansari bartlett brunnermunzel chatterjeexi cramervonmises_2samp
epps_singleton_2samp f_oneway fligner kruskal levene mannwhitneyu mood pearsonr spearmanrho
ttest_ind ttest_rel wilcoxon zmap"""
add(stats, ONE_SAMPLE, lambda xp, x: [x])
add(stats, TWO_SAMPLES, lambda xp, x: [x[:, 0], x[:, 1]])
add(stats, "pmean quantile trim_mean ttest_1samp", lambda xp, x: [x, 0.2])
add(stats, "boxcox_llf yeojohnson_llf", lambda xp, x: [0.5, x[:, 0]])
add(stats, "combine_pvalues false_discovery_control", lambda xp, x: [1 / x[:, 0]])
add(stats, "friedmanchisquare", lambda xp, x: [x[:, 0], x[:, 1], x[:, 2]])


def leaves(result):
    if isinstance(result, list | tuple):
        return [leaf for each in result for leaf in leaves(each)]
    fields = [name for name in ("statistic", "pvalue", "mean_direction") if hasattr(result, name)]
    return [getattr(result, name) for name in fields] or [result]


def verdict(call):
    try:
        expected, actual = leaves(call(np, DATA.copy())), leaves(call(vk, vk.asarray(DATA)))
        assert any(type(each) is vk.Tensor for each in actual)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(np.asarray(ours), theirs, 1e-7, 1e-9, strict=True)
    except Exception:
        return traceback.format_exc(-4)
    return "same"


if __name__ == "__main__":
    warnings.simplefilter("error")
    # The two solvers are stopped early, before roundings can set their paths apart.
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    with sklearn.config_context(array_api_dispatch=True):
        print(json.dumps({name: verdict(call) for name, call in CALLS.items()}))
