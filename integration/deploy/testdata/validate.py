"""Checks the objects on stdin against the schemas of Kubernetes and of KEDA. An unknown field or kind is a mistake."""

import sys

import kubernetes_validate
import yaml

for resource in yaml.safe_load_all(sys.stdin):
    if (resource["apiVersion"], resource["kind"]) == ("keda.sh/v1alpha1", "ScaledObject"):
        from cloudcoil.models.keda.v1alpha1 import ScaledObject

        ScaledObject.model_validate(resource, extra="forbid", by_name=False)
    else:
        try:
            kubernetes_validate.validate(resource, "1.33", strict=True)
        except (kubernetes_validate.ValidationError, kubernetes_validate.SchemaNotFoundError) as mistake:
            sys.exit(f"{resource['apiVersion']} {resource['kind']}: {mistake.message}")
    print(resource["kind"])
