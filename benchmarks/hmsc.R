# Fit R's Hmsc to the tables in a folder, and write its draws there. Run by benchmarks/hmsc.py.
# Arguments: folder, family, spatial method (or "none"), warm-up, draws.
suppressPackageStartupMessages(library(Hmsc))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
warmup <- as.integer(arguments[4])
draws <- as.integer(arguments[5])
set.seed(1)

table_in <- function(name) {
  path <- file.path(folder, paste0(name, ".csv"))
  if (file.exists(path)) read.csv(path, row.names = 1, check.names = FALSE)
}
responses <- as.matrix(table_in("responses"))
sites <- factor(rownames(responses), levels = rownames(responses))
level <- if (arguments[3] == "none") {
  HmscRandomLevel(units = sites)
} else {
  HmscRandomLevel(sData = table_in("places"), sMethod = arguments[3], nNeighbours = 10)
}
settings <- list(
  Y = responses, XData = table_in("covariates"), XFormula = ~., distr = arguments[2],
  studyDesign = data.frame(site = sites), ranLevels = list(site = level)
)
if (!is.null(table_in("traits"))) {
  settings <- c(settings, list(
    TrData = table_in("traits"), TrFormula = ~., C = as.matrix(table_in("relatedness"))
  ))
}
model <- do.call(Hmsc, settings)
prepared <- computeDataParameters(model)
spent <- system.time(
  model <- sampleMcmc(model, samples = draws, transient = warmup, dataParList = prepared, verbose = 0)
)

kept <- model$postList[[1]]
writeBin(unlist(lapply(kept, function(draw) c(t(draw$Beta)))), file.path(folder, "beta.bin"))
writeBin(unlist(lapply(kept, function(draw) c(t(draw$Lambda[[1]])))), file.path(folder, "lambda.bin"))
cat("\n", (spent[["user.self"]] + spent[["sys.self"]]) * draws / (warmup + draws), "\n")
