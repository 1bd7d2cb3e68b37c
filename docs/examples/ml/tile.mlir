// Tiles each product of matrices by sizes that do not divide it, and vectorizes the tiles under masks.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %products = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %products : !transform.any_op {
    ^bb0(%product: !transform.any_op):
      %tile, %loops:3 = transform.structured.tile_using_for %product tile_sizes [2, 3, 4]
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
      transform.structured.vectorize %tile vector_sizes [2, 3, 4] : !transform.any_op
    }
    %batches = transform.structured.match ops{["linalg.batch_matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %batches : !transform.any_op {
    ^bb0(%batch: !transform.any_op):
      %tile, %loop = transform.structured.tile_using_forall %batch tile_sizes [1, 2]
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      transform.structured.vectorize %tile vector_sizes [1, 2, 4, 4] {create_named_contraction} : !transform.any_op
    }
    transform.yield
  }
}
