"""Non-max suppression against its reference, which tests/tflite holds to LiteRT."""

import re

import numpy as np
import pytest

import vkops as vk
from vkops._kernels import boxes as planner
from vkops.testing import assert_matches, reference

RNG = np.random.default_rng(0)


def crowd(*shape):
    corners = RNG.integers(0, 40, (*shape, 2))
    return np.float32(np.concatenate([corners, corners + RNG.integers(-9, 14, corners.shape)], -1))


def agree(boxes, scores, **options):
    options = {"max_outputs": 30, "iou_threshold": 0.25} | options
    found = vk.non_max_suppression(boxes, scores, **options)
    assert_matches(found, reference.non_max_suppression(boxes, scores, **options))
    return found


@pytest.mark.parametrize("length", [0, 1, 5, 257, 1500])
def test_ties_and_exact_thresholds(device, length):
    scores = np.float32(RNG.integers(-3, 9, length))
    for options in ({}, {"score_threshold": 7}, {"iou_threshold": 0}, {"iou_threshold": 1}):
        agree(crowd(length), scores, **options)
    agree(crowd(length), scores, max_outputs=0)


@pytest.mark.parametrize(
    ("of_boxes", "of_scores"),
    [((), (3,)), ((2, 1), (2, 3)), ((3,), (2, 1)), ((2,), ()), ((0,), ())],
)
def test_lists_broadcast(lavapipe, of_boxes, of_scores):
    agree(crowd(*of_boxes, 50), RNG.random((*of_scores, 50), np.float32))


def test_special_values(device):
    boxes = np.tile(np.float32([0, 0, 1, 1]), (7, 1))
    boxes[1, 0], boxes[2, 3], boxes[3, 2] = np.nan, np.inf, 0
    scores = np.float32([np.nan, -np.inf, np.inf, -0.0, 0.0, 1e-42, 0])
    assert agree(boxes, scores, max_outputs=5).indices.tolist() == [2, 5, 3, 1, -1]
    assert agree(boxes, scores, score_threshold=0).count.item() == 2


def test_rounds_carry_over_dispatches(device, monkeypatch):
    monkeypatch.setattr(planner, "_MOST_STEPS", 21)
    scores = RNG.random((2, 333), np.float32) * np.float32([[1], [0.51]])
    many, few = agree(crowd(333), scores, score_threshold=0.5).count.tolist()
    assert many == 30 > few


def test_under_compile(lavapipe):
    boxes, scores = crowd(50), RNG.random(50, np.float32)
    pick = vk.compile(lambda b, s: vk.non_max_suppression(b, s, max_outputs=30, iou_threshold=0.25))
    assert_matches(pick(boxes, scores), [each.numpy() for each in agree(boxes, scores)])


@pytest.mark.parametrize(
    ("boxes", "scores", "options", "reason"),
    [
        ((5, 4), (5, 3), {}, "transpose scores"),
        ((5, 4), (), {}, r"\(..., n, 4\)"),
        ((2, 5, 4), (3, 5), {}, "do not broadcast"),
        ((5, 4), (5,), {"iou_threshold": 50}, "from 0 to 1"),
        ((5, 4), (5,), {"score_threshold": np.nan}, "not NaN"),
        ((5, 4), (5,), {"max_outputs": -1}, "at least 0"),
        ((2**21, 4), (2**21,), {}, "vk.top_k"),
    ],
)
def test_refusals(boxes, scores, options, reason):
    specs = (vk.Spec(shape, "float32") for shape in (boxes, scores))
    options = {"max_outputs": 3, "iou_threshold": 0.5} | options
    status = vk.validate(vk.non_max_suppression, *specs, **options)
    assert re.search(reason, status.reason)
