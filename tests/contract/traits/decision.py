from skcours.naive_bayes import GaussianNB
from tests.contract.roster import Traits

TRAITS = [Traits("MinimumRiskClassifier", wrapped={"estimator": GaussianNB()})]
