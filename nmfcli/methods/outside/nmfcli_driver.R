# Calls the function in NMF_FILE on the inputs in NMF_FOLDER, and writes W and H there, or else the error.
local({
  place <- function(name) file.path(Sys.getenv("NMF_FOLDER"), name)
  tryCatch({
    file <- Sys.getenv("NMF_FILE")
    name <- tools::file_path_sans_ext(basename(file))
    setwd(dirname(file))
    source(file)
    if (!exists(name, globalenv(), mode = "function", inherits = FALSE)) stop("it defines no function named ", name)
    given <- dget(place("given.R"))
    X <- matrix(readBin(place("X"), "double", as.numeric(given$features) * given$samples), given$features)
    set.seed(given$options$seed)
    factors <- get(name, globalenv())(X, given$rank, given$options)
    if (!is.list(factors) || length(factors) < 2) stop("it must return list(W = W, H = H)")
    if (!all(c("W", "H") %in% names(factors))) names(factors)[1:2] <- c("W", "H")
    for (key in c("W", "H")) {
      value <- as.matrix(factors[[key]])
      if (!is.numeric(value)) stop(key, " is not a matrix of real numbers")
      writeBin(as.double(c(dim(value), value)), place(key))
    }
  }, error = function(problem) writeLines(conditionMessage(problem), place("error")))
})
