import { picturesIn, type Vision } from '../contract/picture'
import { scorerCalls } from '../contract/workers/scorer'
import { keepHeapSmall } from '../formats/small-heap'
import { PromptPictures } from '../sampling/prompt-pictures'
import { Turns } from '../sampling/turns'
import { openModel } from '../training/open-model'
import { RewardModel } from '../training/reward-model'
import { serve } from './serve'

/** The model stays loaded until the process ends. */
let opened: { rewardModel: RewardModel; pictures: PromptPictures; vision: Vision | undefined } | undefined
const turns = new Turns()

keepHeapSmall()
serve(scorerCalls, {
  async open({ engine, ...source }) {
    const model = await openModel(engine)
    const rewardModel = await RewardModel.open(model, source)
    opened = { rewardModel, pictures: new PromptPictures(model.device, turns), vision: source.vision }
    return {}
  },
  async score({ rows }, { signal }) {
    const { rewardModel, pictures, vision } = opened!
    // Without an encoder, the chat format refuses each row that has a picture.
    if (vision)
      await pictures.encode(picturesIn(rows.flatMap(({ prompt, reply }) => [...prompt, ...reply])), vision, signal)
    return { scores: await turns.take(() => rewardModel.scoreReplies(rows, signal)) }
  },
})
