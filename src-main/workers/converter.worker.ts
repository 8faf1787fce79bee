import { converterCalls } from '../contract/workers/converter'
import { convert } from '../models/convert/convert'
import { serve } from './serve'

serve(converterCalls, {
  async convert(conversion, context) {
    await convert(conversion, context)
    return {}
  },
})
