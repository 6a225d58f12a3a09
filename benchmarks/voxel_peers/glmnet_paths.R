# Times glmnet on the arrays in a folder.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
sizes <- as.integer(arguments[-1])
numbers <- function(name, size = 8) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / size, size = size)
}
X <- matrix(numbers("X", 4), sizes[1], sizes[2])
y <- numbers("y")
mixes <- numbers("mixes")
penalties <- matrix(numbers("penalties"), sizes[4])
seconds <- 0
fits <- NULL
for (fold in seq_len(sizes[3]) - 1) {
  training <- numbers("folds") != fold
  features <- X[training, ]
  spread <- sqrt(mean((y[training] - mean(y[training]))^2))
  for (m in seq_along(mixes)) {
    # glmnet divides its ridge term by the outcome's standard deviation.
    stretch <- mixes[m] + (1 - mixes[m]) * spread
    start <- sum(proc.time()[1:2])
    found <- glmnet(features, y[training], alpha = mixes[m] / stretch, lambda = penalties[, m] * stretch,
                    standardize = FALSE)
    seconds <- seconds + sum(proc.time()[1:2]) - start
    if (fold == 0) fits <- c(fits, as.matrix(coef(found)))
  }
}
writeBin(fits, file.path(folder, "fits"))
cat(seconds)
