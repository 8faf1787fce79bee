import { converterCalls } from '../contract/workers/converter'
import { convert } from '../models/convert/convert'
import { planConversion } from '../models/convert/plan-conversion'
import { quantize } from '../models/convert/quantize'
import { tokenizerMetadata } from '../models/convert/tokenizer'
import { convertMmproj } from '../models/vision/convert-mmproj'
import { serve } from './serve'

serve(converterCalls, {
  async check({ folder }) {
    await tokenizerMetadata(folder, (await planConversion(folder)).vocabularySize)
    return {}
  },
  async unpack({ source, out, threads }) {
    await quantize(source, out, { quant: 'f16', threads, fromQuantized: true })
    return {}
  },
  async convertMmproj({ folder, out, name }, { signal, report }) {
    await convertMmproj(folder, out, { name, signal, report })
    return {}
  },
  async convert(conversion, context) {
    await convert(conversion, context)
    return {}
  },
})
