from pm4.support.errors import *
from pm4.capture.session import capture_trace
from pm4.analysis.check import check
