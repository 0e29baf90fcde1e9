"""From a raw table to calibrated scores, reason codes, a plot and a report.

It writes reasons.csv, waterfall.png, report.html and churn.viashap into the current folder.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from viashap import ViaShapClassifier
from viashap.report import write_report

# Made-up customers, with text and missing values. Put pd.read_csv(...) here.
rng, rows = np.random.default_rng(0), 2400
customers = pd.DataFrame(
    {
        "customer": [f"C{number:05}" for number in range(rows)],
        "months": rng.integers(1, 72, rows),
        "contract": rng.choice(["monthly", "one year", "two years"], rows, p=[0.5, 0.3, 0.2]),
        "bill": rng.uniform(20, 120, rows).round(2),
        "rating": rng.choice([1, 2, 3, 4, 5, np.nan], rows),
    }
)
monthly = customers.contract == "monthly"
risk = monthly * customers.bill / 30 - customers.months / 20 - customers.rating.fillna(2) / 2
customers["outcome"] = np.where(rng.random(rows) < expit(risk + 0.5), "churn", "stay")

columns = ["months", "contract", "bill", "rating"]
train, held_out, test = customers[:1400], customers[1400:1900], customers[1900:]

model = ViaShapClassifier(class_weight="balanced", random_state=0).fit(train[columns], train.outcome)
model.calibrate(held_out[columns], held_out.outcome)  # undoes the class weights
churn = model.predict_proba(test)[:, list(model.classes_).index("churn")]
print(f"Test AUC {roc_auc_score(test.outcome == 'churn', churn):.3f}")

explanation = model.explain(test)  # columns are found by name, and the others ignored
wording = {"months": "Time as a customer", "contract": "Type of contract", "bill": "Monthly bill", "rating": "Rating"}
reasons = explanation.reasons(top=2, output="churn", direction="for", labels=wording, ids=test.customer)
print(reasons.head(4).to_string(index=False))

reasons.to_csv("reasons.csv", index=False)
explanation[churn.argmax()].plot.waterfall(output="churn").figure.savefig("waterfall.png")
write_report(model, test, test.outcome, "report.html", segment="contract", output="churn")
model.save("churn.viashap")
