/** What the tooltips say about words that appear on more than one screen. */
export const glossary = {
  loss: 'Loss is how badly the model predicts the answers: the mean cross-entropy for each token. Lower is better.',
  preferenceLoss: 'How far the model is from favouring the better answers. Lower is better.',
  reward: 'How much likelier these answers have become since the run began: beta times the log of that ratio.',
  heldOut: 'The score on examples that were kept out of training. It shows whether the model learns or only memorises.',
  step: 'One step is one update of the trained weights, made from one batch of examples.',
  token: 'A token is a piece of a word, about four letters of English.',
  adapter: 'A LoRA adapter: a small file of changes that is loaded beside the model. The model itself is not changed.',
}
