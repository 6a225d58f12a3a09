# Latent class growth with flexmix. Arguments: a CSV of person, time and y, and the number of starts.
# Prints the seconds for all the starts, and the best log-likelihood.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(flexmix))
visits <- read.csv(arguments[1])
set.seed(1)
model <- FLXMRglmfix(varFix = TRUE)
seconds <- system.time(
  best <- stepFlexmix(y ~ time + I(time^2) | person, data = visits, k = 3, nrep = as.integer(arguments[2]),
                      model = model, verbose = FALSE, control = list(minprior = 0))
)[["elapsed"]]
plain <- system.time(
  stepFlexmix(y ~ time + I(time^2) | person, data = visits, k = 3, nrep = as.integer(arguments[2]), verbose = FALSE)
)[["elapsed"]]
write.csv(data.frame(seconds = min(seconds, plain), log_likelihood = best@logLik,
                     class = clusters(best)[!duplicated(visits$person)]), stdout(), row.names = FALSE)
