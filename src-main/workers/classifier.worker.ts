import { Classifier } from '../classification/classifier'
import { LabelFormat } from '../classification/label-format'
import { picturesIn, type Vision } from '../contract/picture'
import { classifierCalls } from '../contract/workers/classifier'
import { samplerFiles } from '../contract/workers/trainer'
import { RowProblem } from '../formats/row-problem'
import { keepHeapSmall } from '../formats/small-heap'
import { readAdapter } from '../models/adapters/adapter-file'
import { Lora } from '../models/adapters/lora'
import { PromptPictures, UnusablePicture } from '../sampling/prompt-pictures'
import { ChatFormat } from '../tokenization/chat-format'
import { openVocabulary } from '../tokenization/vocabulary'
import { openModel } from '../training/open-model'
import { serve } from './serve'

/** The model stays loaded until the process ends. */
let opened:
  { format: LabelFormat; classifier: Classifier; pictures: PromptPictures; vision: Vision | undefined } | undefined

keepHeapSmall()
serve(classifierCalls, {
  async open({ engine, trained, labels, ...settings }) {
    const format = new LabelFormat(new ChatFormat(await openVocabulary(engine.model, settings)), labels)
    const files = samplerFiles(engine.model, trained)
    const model = await openModel({ ...engine, model: files.model })
    const lora = files.adapter === null ? undefined : new Lora(model, await readAdapter(files.adapter, model))
    const classifier = new Classifier(model, lora)
    opened = {
      format,
      classifier,
      pictures: new PromptPictures(model.device, classifier.turns),
      vision: settings.vision,
    }
    return {}
  },
  async classify(prompt, { signal }) {
    const { format, classifier, pictures, vision } = opened!
    const encoded = format.encode(prompt)
    if (encoded instanceof RowProblem) return { refused: encoded.message }
    try {
      await pictures.encode(picturesIn(prompt.messages), vision, signal)
    } catch (error) {
      if (error instanceof UnusablePicture) return { refused: error.message }
      throw error
    }
    return classifier.classify(encoded.tokens, encoded.labels, signal)
  },
})
