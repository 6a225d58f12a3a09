# Times lme4 on the four moderation models. Takes a CSV file and prints JSON; benchmarks/reserve.py calls it.
suppressMessages(library(lme4))
rows <- read.csv(commandArgs(trailingOnly = TRUE)[1])
added <- c("(male + education + amnart + age) * (G * t + D)", "R + R:t", "R:G", "R:G:t + R:D")
fit <- function(step) {
  formula <- as.formula(paste("executive ~", paste(added[1:step], collapse = " + "), "+ (1 + t | person)"))
  # Without the derivative check, which lme4 does not need for an answer.
  as.numeric(logLik(lmer(formula, rows, REML = FALSE, control = lmerControl(calc.derivs = FALSE))))
}
seconds <- Inf
for (repetition in 1:3) seconds <- min(seconds, system.time(found <- sapply(1:4, fit))[["elapsed"]])
cat(jsonlite::toJSON(list(seconds = seconds, log_likelihoods = found), digits = NA, auto_unbox = TRUE))
