# A patch for argocd-cm. Only this key takes a wildcard, so merge it by hand if you already use the key.
data:
  resource.customizations: |
    "evalops.io/*":
      health.lua: |
        if obj.metadata.deletionTimestamp ~= nil then
          return {status = "Progressing", message = "being deleted"}
        end
        if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
          return {status = "Progressing", message = "waiting for the evalops operator"}
        end
        local health = {status = "Progressing", message = "waiting for the evalops operator"}
        for _, condition in ipairs(obj.status.conditions or {}) do
          if condition.type == "Stalled" and condition.status == "True" then
            return {status = "Degraded", message = condition.message}
          end
          if condition.type == "Ready" then
            health.message = condition.message
            if condition.status == "True" then
              health.status = "Healthy"
            end
          end
        end
        return health
