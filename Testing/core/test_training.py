"""Each way of training runs end to end on generated data. These tests say nothing about accuracy."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage, stats

from builders import save
from spinedegen.bones import classifier
from spinedegen.bones import sample as knee_sample
from spinedegen.bones.spherical import directions
from spinedegen.cli.main import main
from spinedegen.discs import analysis as discs
from spinedegen.discs import sample as disc_sample
from spinedegen.modelset import SHIPPED, ModelSet
from spinedegen.radiographs import sample as film_sample
from spinedegen.radiographs.landmark_files import write_markups
from spinedegen.stats.metrics import auc
from spinedegen.training.cards import write_card
from spinedegen.training.discs import paper_tables
from spinedegen.training.folds import assign_folds
from spinedegen.training.knee import cohorts, linear
from spinedegen.training.knee.classifiers import fit_outcome
from spinedegen.training.knee.dataset import Case
from spinedegen.training.run import Run, unseen
from spinedegen.training.xray import dataset as film_dataset
from spinedegen.training.xray import norms


@pytest.fixture
def torch(monkeypatch):
    """With random weights in place of ImageNet's, so that nothing is downloaded."""
    pytest.importorskip("monai", reason="Training needs the extra 'train'.")
    monkeypatch.setattr(Run, "downloads", None)
    return pytest.importorskip("torch")


def train(*words):
    assert main(["train", *map(str, words), "--folds", "2", "--steps", "2"]) == 0


def keep_shipped(models, subject, *names):
    """Two steps teach a network nothing, so the steps after it go on with the shipped one."""
    for folder in (models / subject, *(models / "work" / subject / f"fold-{n}" for n in (0, 1))):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(SHIPPED / subject / name, folder)


def simulated_maps(count, seed):
    """Ellipsoids, every second of which has a ridge on its first bone."""
    rng, ill = np.random.default_rng(seed), np.arange(count) % 2 == 1
    maps = np.array(
        [[1 / np.linalg.norm(directions() / rng.normal([30, 25, 20], 0.4), axis=-1) for _ in range(3)] for _ in ill]
    )
    maps[ill, 0, 60:70, 90:140] += 1.5
    maps += ndimage.gaussian_filter(rng.normal(0, 1, maps.shape), (0, 0, 2, 2))
    return linear.Examples(maps.astype(np.float32), np.arange(count).astype(str), ill, ill * 1.0)


def test_a_subject_has_one_fold_and_only_unseen_ones_are_evaluated(tmp_path):
    members = [(name, f"s{n}") for name, count in (("small", 4), ("large", 40)) for n in range(count)]
    assert sorted(assign_folds(members, 4)[f"s{n}"] for n in range(4)) == [0, 1, 2, 3]
    cases = [Case("set", subject, ()) for subject in ("s0", "s1", "s2", "s3", "outside")]
    for every_fold, networks, evaluated in ((False, [0], 2), (True, [0, 1, 2, 3, None], 5)):
        run, trained = Run(tmp_path / str(every_fold), "knee", every_fold=every_fold), []
        run.split(members, 4)
        for _ in range(2):
            run.train_network(
                "a.onnx", lambda fold, out, trained=trained, **bounds: (trained.append(fold), out.touch()), 1
            )
        assert (trained, run.missing("a.onnx"), len(unseen(cases, "knee", run.root))) == (networks, [], evaluated)


def test_training_resumes_from_its_checkpoint(tmp_path, torch):
    from spinedegen.training.loop import optimise

    network, calls = torch.nn.Linear(1, 1), []

    def loss_at(progress):
        calls.append(progress)
        return network(torch.ones(1)).sum()

    assert [optimise(network, loss_at, tmp_path / "state", steps=steps) for steps in (3, 5)] == [3, 5]
    assert len(calls) == 5


def test_spider_as_published_trains_and_is_evaluated(tmp_path, torch, run):
    from spinedegen.training.discs import segmenter

    data, models, rows = (
        tmp_path / "spider",
        tmp_path / "models",
        ["Patient,IVD label,Pfirrman grade,Disc herniation,Disc narrowing,Disc bulging"],
    )
    for folder in ("images", "masks"):
        (data / folder).mkdir(parents=True)
    image = disc_sample.generate().image
    labels = discs.analyze(image).labels
    for n in range(8):
        save(image, data / "images" / f"{n}_t2.mha")
        save(labels, data / "masks" / f"{n}_t2.mha")
        rows += [f"{n},{disc},{grade},0,{int(grade > 3)},{disc % 2}" for disc, grade in enumerate((3, 5, 4, 2, 1), 1)]
    (data / "radiological_gradings.csv").write_text("\n".join(rows))
    keep_shipped(models, "discs", "segmenter.onnx")
    train("discs", data, "--out", models)
    assert segmenter.train(models / "work" / "discs" / "slices.npz", 0, tmp_path / "segmenter.onnx", 4) == 4
    figures = {
        row["figure"]: row["value"]
        for row in run("evaluate", "discs", data, "--models", models, "--repeats", 5)["figures"]
    }
    assert figures["Dice, discs"] == 1
    own = run("discs", data / "images" / "0_t2.mha", "--models", models, out=tmp_path / "own")
    assert own["models"] == ModelSet.load("discs", models).versions != ModelSet.load("discs").versions


def test_landmarks_corrected_in_slicer_train_and_are_evaluated(tmp_path, torch, run):
    drawn, data, models = film_sample.generate(), tmp_path / "films", tmp_path / "models"
    for folder in ("images", "landmarks"):
        (data / folder).mkdir(parents=True)
    for n in range(4):
        PIL.Image.fromarray(drawn.image.array[0]).save(data / "images" / f"{n}.png")
        write_markups(drawn.marks, drawn.image.grid, data / "landmarks" / f"{n}.mrk.json")
    train("xray", data, "--out", tmp_path / "untaught")
    assert ModelSet.load("xray", tmp_path / "untaught").run("detector.onnx", np.zeros((1, 1, 128, 192))).shape == (
        1,
        34,
        32,
        48,
    )
    keep_shipped(models, "xray", "detector.onnx", "landmarker.onnx")
    train("xray", data, "--out", models)
    figures = {row["figure"]: row["value"] for row in run("evaluate", "xray", data, "--models", models)["figures"]}
    assert figures["Median corner error, share of the endplate"] < 0.1
    assert figures["Painted spurs of 0.3: mean membership"] > 0.58


def test_csxa_as_published_is_read(tmp_path):
    for folder in ("datasets-PNG", "datasets-JSON"):
        (tmp_path / folder).mkdir()
    (tmp_path / "datasets-PNG" / "0001035.png").touch()
    shapes = [{"label": "C3 top left", "points": [[10, 20]]}, {"label": "C2 centroid", "points": [[15, 5]]}]
    (tmp_path / "datasets-JSON" / "0001035.json").write_text(json.dumps({"shapes": shapes}))
    (case,), _ = film_dataset.read_cases(tmp_path, None)
    assert case.marks.points["C3"]["superior_anterior"].tolist() == [10, 20]
    assert case.marks.points["C2"]["centroid"].tolist() == [15, 5]


def test_memberships_are_fitted_to_labelled_vertebrae():
    assert norms.breakpoints(list(range(100, 121)), [60, 65, 70, 75, 80]) == (70, 104)
    assert norms.breakpoints(list(range(100, 121)), []) == pytest.approx((104 - 25.6, 104))


def test_knee_scans_and_labels_train_every_model(tmp_path, torch, run):
    drawn, rows, models = knee_sample.generate(), ["subject,labels,image,kl,side"], tmp_path / "models"
    save(drawn.image, tmp_path / "scan.nii")
    for ill in (0, 1):
        array = drawn.bones.array.copy()
        array[:22][ndimage.binary_dilation(array == 1, iterations=1 + ill)[:22]] = 1
        save(drawn.bones.with_array(array), tmp_path / f"{ill}.nii")
    rows += [f"s{n},{n % 2}.nii,{'scan.nii' * (n < 2)},{3 * (n % 2)},left" for n in range(28)]
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    train("knee", tmp_path, "--out", models)
    healthy, ill = (
        run("knee", "--labels", tmp_path / f"{n}.nii", "--models", models)["oa_probability"] for n in (0, 1)
    )
    assert healthy < 0.3 and ill > 0.7
    assert ModelSet.load("knee", models).run("segmenter.onnx", np.zeros((1, 1, 32, 64, 32))).shape == (1, 4, 32, 64, 32)


def test_any_outcome_is_learned_from_encoded_maps(tmp_path):
    examples, rows = simulated_maps(14, 0), ["subject,result,outcome"]
    for n, (maps, ill) in enumerate(zip(examples.maps, examples.outcome)):
        (tmp_path / str(n)).mkdir()
        np.savez(tmp_path / str(n) / "spherical_maps.npz", bone_radii_mm=maps[0], bone_scale=1.0)
        rows.append(f"{n},{n},{'yes' if ill else 'no'}")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    train("maps", tmp_path, "--out", tmp_path / "models")
    new, models = simulated_maps(10, 1), ModelSet.load("maps", tmp_path / "models")
    estimates = [classifier.estimate(maps[:1], models) for maps in new.maps]
    assert auc(new.outcome, np.array([own.probability for own in estimates])) == 1
    drivers = estimates[1].drivers[0]
    assert 14 <= np.unravel_index(drivers.argmax(), drivers.shape)[0] <= 18


@pytest.mark.parametrize("variant", ["tibia", "late"])
def test_a_resnet_is_fine_tuned_for_diagnosis_and_then_for_incidence(tmp_path, torch, variant):
    run, examples = Run(tmp_path, "knee", 2, variant=variant, depth=18), simulated_maps(12, 0)
    for name in (classifier.DIAGNOSIS, classifier.incidence_name(2)):
        fit_outcome(examples, name, tmp_path, run)
    estimate = classifier.estimate(examples.maps[0], write_card(tmp_path, "knee"), classifier.incidence_name(2))
    assert 0 < estimate.probability < 1
    assert estimate.drivers.any((1, 2)).tolist() == [variant == "late", True, variant == "late"]


def test_all_seven_variants_are_compared_on_frozen_features(torch):
    from spinedegen.training.knee.networks import frozen_scores

    examples = simulated_maps(8, 0)
    scores = frozen_scores(examples.maps, examples.outcome, np.arange(8) // 4, 18, None)
    assert scores.keys() == set(classifier.VARIANTS)
    assert np.array_equal(scores["majority"] > 0, sum(scores[bone] > 0 for bone in classifier.VARIANTS[:3]) >= 2)


def test_incidence_is_learned_on_a_simulated_cohort(tmp_path):
    courses = {"soon": [0, 1, 2, 3], "never": [0, 0, 1, 1], "lost": [0, 0], "already": [2, 2, 3, 3]}
    cases = [Case("set", name, (), side="left", kl=grades[0]) for name, grades in courses.items()]
    grades = {(name, "left"): {12.0 * year: kl for year, kl in enumerate(own)} for name, own in courses.items()}
    assert cohorts.incidence_cohort(cases, grades, 2) == {0: True, 1: False}
    assert cohorts.incidence_cohort(cases, grades, 1) == {1: False, 2: False}
    for seed, name in enumerate((classifier.DIAGNOSIS, classifier.incidence_name(2))):
        fit_outcome(simulated_maps(14, seed), name, tmp_path, Run(tmp_path, "knee"))
    new, models = simulated_maps(10, 5), write_card(tmp_path, "knee")
    assert (
        auc(new.outcome, np.array([classifier.estimate(maps, models, "incidence_2").probability for maps in new.maps]))
        == 1
    )


def test_the_split_checks_notice_an_unlike_fold():
    rng, fold = np.random.default_rng(0), np.arange(60) % 2
    for shift, alike in ((0, True), (12, False)):
        facts = [
            {
                "age": rng.normal(60 + shift * n, 8),
                "bmi": rng.normal(28, 4),
                "sex": "fm"[n if shift else rng.integers(2)],
            }
            for n in fold
        ]
        checks = cohorts.split_checks([Case("set", "s", (), outcome=True, facts=own) for own in facts], fold)
        assert [p > 0.01 for p in checks.values()] == [alike, alike]


def test_the_disc_papers_validation_splits_by_subject_and_finds_the_telling_feature():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    truth, table = rng.random(200) < 0.4, rng.normal(size=(200, 3))
    table[:, 1] += 3 * truth
    splits = paper_tables.subject_splits(subjects, truth, 8)
    assert all(
        not set(subjects[own]) & set(subjects[~own]) and own.mean() == pytest.approx(0.6, abs=0.03) for own in splits
    )
    for kind in paper_tables.CLASSIFIERS:
        assert 1 in paper_tables.select_backward(kind, table, truth, splits, [0, 1, 2])
        assert paper_tables.validate(kind, table[:, [1]], truth, splits)[:, 0].mean() > 0.95
        assert paper_tables.validate(kind, table[:, [0, 2]], truth, splits)[:, 0].mean() < 0.6
    first, second = table[:, 0], table[:, 2] + 0.2
    assert paper_tables.two_way_anova(np.zeros(200), first, second)[0] == pytest.approx(
        stats.ttest_ind(first, second).pvalue
    )
