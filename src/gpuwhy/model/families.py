"""The families of facts that Python treats alike. A signal joins one with `also`."""

# A person's own account, not a program's output.
REMARK = "is.remark"
# The user's answer to a question.
ANSWER = "is.answer"
# A failure that rules no cause out.
VAGUE = "is.vague"
# That a library or a system is in use, or how a log is built: true, but nothing to quote.
BACKGROUND = "is.background"
# Chooses among the repairs of a cause. The learned model, which chooses the cause, does not see it.
FOR_ADVICE = "is.for-advice"
# Found by reading the code.
CODE = "is.code"
# Concluded from the compatibility tables.
STACK = "is.stack"
# One of CUDA's own statuses.
CUDA_STATUS = "is.cuda-status"
# A crash that the recorder saw, with no message.
CRASH = "is.crash"
# Tells the ranks of a job apart, and is never a symptom.
OF_RANKS = "is.of-ranks"
# That a framework will not load, which a run that passed overrules.
PREDICTION = "is.prediction"
# Seen in a self-test.
SELFTEST = "is.selftest"
