"""The metric that HELM's leaderboards show for a scenario. A run does not name it; HELM's schemas do."""

import re
from collections.abc import Collection
from pathlib import Path

from harmony_assets.importers.documents import read_json

# By the run's group or scenario, where the order below would give another.
_BY_SCENARIO = {
    "bleu_4": "wmt_14",
    "rouge_l": "legal_contract_summarization|sumosum|infinite_bench_en_sum",
    "rouge_2": r"\w*summarization\w*",
    "quasi_exact_match": r"med_qa|bbq|legal_support|lsat_qa|casehold|cti_to_mitre|(melt|decodingtrust)_\w+",
    "exact_match": r"ehrshot|medhallu|(shc|cleva)_\w+",
    "classification_macro_f1": "lextreme|lex_glue|nusax|uitvsfc|wisesight|indicsentiment|mlhsd|vihsd",
    "classification_weighted_f1": "financial_phrasebank|gold_commodity_news|echr_judgment_classification",
    "NDCG@10": "msmarco_trec",
    "RR@10": "msmarco_regular",
    "test_avg": "code_apps",
    "bits_per_byte": r"ice|the_pile|twitter_aae\w*",
}
# HELM computes these only for the scenarios that they are the main metric of.
_SPECIAL = (
    "chain_of_thought_correctness final_number_exact_match exact_match_indicator math_equiv_chain_of_thought"
    " math_equiv f1_set_match ifeval_strict_accuracy wildbench_score_rescaled safety_score air_score pass"
    " execution_accuracy ehr_sql_execution_accuracy program_accuracy medec_error_flag_accuracy float_equiv"
    " mimiciv_billing_code_f1 ruler_string_match_part squad_f1_score chr_f_plus_plus"
    " annotation_financebench_label_correct_answer"
)


def schema_metrics(suite: Path) -> dict[str, str]:
    """Each group's main metric, from the schema.json that helm-summarize leaves in a suite's folder."""
    if not (file := suite / "schema.json").is_file():
        return {}
    groups = read_json(file).get("run_groups") or ()
    return {one["name"]: main for one in groups if (main := (one.get("environment") or {}).get("main_name"))}


def main_metric(names: Collection[str], schema: dict[str, str], method: str, scored: Collection[str]) -> str:
    """A run's main metric, or "". `names` are its scenario and groups, and `scored` its items' metrics."""
    stated = [schema[name] for name in names if name in schema]
    special = [*_SPECIAL.split(), *(f"{name}_accuracy" for name in names)]
    listed = [
        metric for metric, pattern in _BY_SCENARIO.items() if any(re.fullmatch(pattern, one) for one in names)
    ]
    usual = ["exact_match"] if "multiple_choice" in method else ["f1_score", "quasi_exact_match"]
    ranked = [*stated, *filter(scored.__contains__, special), *listed, *filter(scored.__contains__, usual)]
    return ranked[0] if ranked else ""
