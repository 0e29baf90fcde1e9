"""A regression on scikit-learn's diabetes table, with a constraint, a chosen reference and grouped columns.

It writes bmi.png and interactions.png into the current folder.
"""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from viashap import ViaShapRegressor

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y.rename("progression"), random_state=42)

# The prediction may only rise with the body mass index.
model = ViaShapRegressor(monotonic_cst={"bmi": 1}, random_state=0).fit(X_train, y_train)
print(f"Test R² {model.score(X_test, y_test):.3f}\n")

# Why does this patient differ from those under 40? The six blood tests count as one.
blood = {"blood tests": ["s1", "s2", "s3", "s4", "s5", "s6"]}
print(model.explain(X_test[:1], reference=X_train[X_train.age < 40], groups=blood), end="\n\n")

print(model.audit(X_test[:20]))
model.explain(X_test).plot.dependence("bmi").figure.savefig("bmi.png")
model.explain_interactions(X_test).plot.heatmap().figure.savefig("interactions.png")
