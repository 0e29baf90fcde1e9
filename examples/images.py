"""Classify handwritten digits, see which patches decided each, and check the maps against the true Shapley values."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from viashap import ExactCNN, ViaShapImageClassifier

digits = load_digits()
X_train, X_test, y_train, y_test = train_test_split(digits.images, digits.target, random_state=0)

# A mirrored digit is no digit, and these are too small to shift.
model = ViaShapImageClassifier(ExactCNN(width=16), patch_size=4, crop=False, flip=False, max_epochs=8, random_state=0)
model.fit(X_train, y_train)
print(f"Accuracy: {model.score(X_test, y_test):.1%}")

explanation = model.explain(X_test[:4])
explanation.plot.gallery(["predicted", 3, 8]).savefig("digits.png")

audit = model.audit(X_test[:4])
print(audit)
print(model.curves(X_test[:100]))
