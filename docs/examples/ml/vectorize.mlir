// Makes one vector of each tensor of a fixed size.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %v = transform.structured.vectorize_children_and_apply_patterns %f {vectorize_padding, vectorize_nd_extract}
        : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
