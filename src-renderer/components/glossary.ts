/** Tooltip definitions of the terms that appear on more than one screen. */
export const glossary = {
  loss: 'Loss is how badly the model predicts the answers: the mean cross-entropy for each token. Lower is better.',
  preferenceLoss: 'How far the model is from favouring the better answers. Lower is better.',
  reward: 'How much likelier these answers have become since the run began: beta times the log of that ratio.',
  heldOut: 'The score on examples that were kept out of training. It shows whether the model learns or only memorises.',
  step: 'One step is one update of the trained weights, made from one batch of examples.',
  token: 'A token is a piece of a word, about four letters of English.',
  forecastLoss:
    'The mean squared error of the forecast, with each channel in units of its own spread. Lower is better.',
  window: 'A window is a few frames in a row: those to start from, and those to forecast.',
  persistence: 'The forecast that nothing changes.',
  climatology: 'The mean of the training period in each cell: for the same month, where that period has all twelve.',
  adapter: 'A LoRA adapter: a small file of changes that is loaded beside the model. The model itself is not changed.',
}
