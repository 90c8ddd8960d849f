# R's side of benchmarks/distribution.py: fit to x.csv and y.csv in a folder, predict new.csv.
# Arguments: folder, and "forest", "paper" (GLM, two stackings and the forest) or "nnet".
arguments <- commandArgs(trailingOnly = TRUE)
table_in <- function(name) read.csv(file.path(arguments[1], name), stringsAsFactors = TRUE)
x <- table_in("x.csv")
y <- table_in("y.csv")
new <- table_in("new.csv")
both <- rbind(x, new)  # so that both know every category
new <- both[-seq_len(nrow(x)), , drop = FALSE]
x <- both[seq_len(nrow(x)), , drop = FALSE]
options(rf.cores = 1, mc.cores = 1, warn = -1)
set.seed(1)

forest <- function() {
  formula <- randomForestSRC::get.mv.formula(names(y))
  fit <- randomForestSRC::rfsrc(formula, cbind(x, y), nodesize = 8)
  randomForestSRC::get.mv.predicted(predict(fit, new), oob = FALSE)
}

paper <- function() {
  fits <- lapply(y, function(found) glm(found ~ ., binomial, x))
  p <- pmin(pmax(sapply(fits, fitted), 1e-6), 1 - 1e-6)
  at_new <- sapply(fits, predict, new, type = "response")
  for (kind in c("pearson", "deviance")) for (j in seq_along(y)) {
    boosted <- gbm::gbm.fit(p[, -j], residuals(fits[[j]], kind), distribution = "gaussian",
      n.trees = 50, shrinkage = 0.1, n.minobsinnode = 5, verbose = FALSE)
    predict(boosted, at_new[, -j], n.trees = 50)
  }
  forest()
}

# Held-out predictions of the first taxon, for each input set and hidden size.
search <- function() {
  fold <- (seq_len(nrow(x)) - 1) %% 5
  do.call(cbind, lapply(seq_along(y), function(j) sapply(1:15, function(size) {
    inputs <- as.matrix(if (j == 1) x else cbind(x, y[j]))
    held <- numeric(nrow(x))
    for (k in 0:4) {
      net <- nnet::nnet(inputs[fold != k, ], y[fold != k, 1], size = size, decay = 0.001, trace = FALSE)
      held[fold == k] <- predict(net, inputs[fold == k, ])
    }
    held
  })))
}

for (name in c("randomForestSRC", "gbm", "nnet")) suppressMessages(loadNamespace(name))
spent <- system.time(found <- switch(arguments[2], forest = forest(), paper = paper(), nnet = search()))
write.csv(found, file.path(arguments[1], "found.csv"), row.names = FALSE)
cat("\n", spent[["user.self"]] + spent[["sys.self"]], "\n")
